package resp

import (
	"strconv"

	"github.com/tidwall/redcon"
)

// Writer appends values to Buf, in RESP2 or RESP3.
type Writer struct {
	Buf   []byte
	RESP3 bool

	// Admit, if set, is asked before a string takes Buf to a length beyond Unchecked,
	// with the capacity that Buf then needs, or 0 if it has enough. After an error,
	// which is kept in Refusal, Buf holds rubbish from Unchecked on.
	Admit     func(length, capacity int) error
	Unchecked int
	Refusal   error
}

// Simple writes a simple string. Line ends in it become spaces.
func (w *Writer) Simple(s string) { w.Buf = redcon.AppendString(w.Buf, s) }

// Error writes an error that starts with its code. Line ends in it become spaces.
func (w *Writer) Error(s string) { w.Buf = redcon.AppendError(w.Buf, s) }

// Int writes an integer.
func (w *Writer) Int(n int64) { w.Buf = redcon.AppendInt(w.Buf, n) }

// Uint writes an integer below 2^63.
func (w *Writer) Uint(n uint64) { w.Int(int64(n)) }

// Double writes a finite number, which in RESP2 is a string.
func (w *Writer) Double(x float64) {
	text := strconv.FormatFloat(x, 'g', -1, 64)
	if !w.RESP3 {
		w.BulkString(text)
		return
	}
	w.Buf = append(append(append(w.Buf, ','), text...), "\r\n"...)
}

// Bulk writes a binary string.
func (w *Writer) Bulk(b []byte) {
	if w.hasRoom(len(b)) || w.makeRoom(len(b)) {
		w.Buf = redcon.AppendBulk(w.Buf, b)
	}
}

// BulkString writes a binary string.
func (w *Writer) BulkString(s string) {
	if w.hasRoom(len(s)) || w.makeRoom(len(s)) {
		w.Buf = redcon.AppendBulkString(w.Buf, s)
	}
}

// maxHeader is the most that a string takes beyond its bytes.
const maxHeader = 32

func (w *Writer) hasRoom(n int) bool { return len(w.Buf)+n+maxHeader <= min(cap(w.Buf), w.Unchecked) }

func (w *Writer) makeRoom(n int) bool {
	length, capacity := len(w.Buf)+n+maxHeader, 0
	if length > cap(w.Buf) {
		// Left to append, a long reply would grow by quarters and leave four times its size behind.
		capacity = length + len(w.Buf)
	}
	if w.Refusal == nil && w.Admit != nil && length > w.Unchecked {
		w.Refusal = w.Admit(length-maxHeader, capacity)
	}
	if w.Refusal != nil {
		w.Buf = w.Buf[:min(len(w.Buf), w.Unchecked)]
	} else if capacity > 0 {
		w.Buf = append(make([]byte, 0, capacity), w.Buf...)
	}
	return w.Refusal == nil
}

// Array starts n values.
func (w *Writer) Array(n int) { w.Buf = redcon.AppendArray(w.Buf, n) }

// BulkStrings writes several binary strings.
func (w *Writer) BulkStrings(all ...string) {
	for _, s := range all {
		w.BulkString(s)
	}
}

// Text writes lines that are meant for people, which in RESP2 are a binary string.
func (w *Writer) Text(s string) {
	if !w.RESP3 {
		w.BulkString(s)
		return
	}
	if w.makeRoom(len(s)) {
		w.header(Verbatim, len(textFormat)+len(s))
		w.Buf = append(append(append(w.Buf, textFormat...), s...), "\r\n"...)
	}
}

const textFormat = "txt:"

func (w *Writer) header(t Type, n int) {
	w.Buf = append(strconv.AppendInt(append(w.Buf, byte(t)), int64(n), 10), "\r\n"...)
}

// aggregate is an array of so many values in RESP2.
func (w *Writer) aggregate(t Type, n, values int) {
	if w.RESP3 {
		w.header(t, n)
	} else {
		w.Array(values)
	}
}

// Map starts n pairs of values, which in RESP2 are one flat array.
func (w *Writer) Map(n int) { w.aggregate(Map, n, 2*n) }

// Set starts n values in no order.
func (w *Writer) Set(n int) { w.aggregate(Set, n, n) }

// Push starts n values that answer no command. Only RESP3 has it.
func (w *Writer) Push(n int) { w.header(Push, n) }

// NullArray writes the absence of an array.
func (w *Writer) NullArray() {
	if w.RESP3 {
		w.Null()
	} else {
		w.Array(-1)
	}
}

// Null writes the absence of a value.
func (w *Writer) Null() {
	if !w.RESP3 {
		w.Buf = redcon.AppendNull(w.Buf)
		return
	}
	w.Buf = append(w.Buf, "_\r\n"...)
}

// Digits are the integers 0 and 1, encoded.
var Digits = [2][4]byte{{':', '0', '\r', '\n'}, {':', '1', '\r', '\n'}}

var booleans = [2][4]byte{{'#', 'f', '\r', '\n'}, {'#', 't', '\r', '\n'}}

// Booleans returns false and true, encoded, for loops that write many.
func (w *Writer) Booleans() *[2][4]byte {
	if w.RESP3 {
		return &booleans
	}
	return &Digits
}

// Command writes a request, which is an array of binary strings.
func (w *Writer) Command(args ...string) {
	w.Array(len(args))
	w.BulkStrings(args...)
}
