package resp

import (
	"bufio"
	"bytes"
	"reflect"
	"runtime"
	"strings"
	"testing"
)

func (v Value) write(w *Writer) {
	switch v.Type {
	case Bulk:
		w.BulkString(v.Text)
	case Verbatim:
		w.Text(v.Text)
	case Map:
		w.Map(len(v.Elements) / 2)
	case Array, Set, Push:
		w.header(v.Type, len(v.Elements))
	default:
		w.Buf = append(w.Buf, string(rune(v.Type))+v.Text+"\r\n"...)
	}
	for _, element := range v.Elements {
		element.write(w)
	}
}

func everyReply(resp3 bool) string {
	w := Writer{RESP3: resp3}
	w.Array(8)
	w.Int(0)
	w.Int(1)
	w.Int(-17)
	w.Double(0.25)
	w.Text("two\r\nlines")
	w.NullArray()
	w.Map(1)
	w.Simple("OK")
	w.Error("ERR no")
	w.Set(2)
	w.Null()
	w.Buf = append(w.Buf, w.Booleans()[1][:]...)
	return string(w.Buf)
}

func TestMalformedRepliesAreRefused(t *testing.T) {
	for _, stream := range []string{"$1\r\nabc\r\n", "=1\r\na\n\r", "*-2\r\n", "*x\r\n", "* 0\n"} {
		_, err := NewClient(bytes.NewBufferString(stream)).Receive()
		_, startErr := NewClient(bytes.NewBufferString(stream)).ReceiveStart()
		if err == nil || startErr == nil {
			t.Errorf("%q: got %v and %v", stream, err, startErr)
		}
	}
}

// A reply takes memory only as it arrives, can be written again, and is the same element by element.
func FuzzReply(f *testing.F) {
	for _, stream := range []string{
		everyReply(false), everyReply(true), ">1\r\n$0\r\n\r\n", "*-1\r\n", "*-2\r\n", "$-2\r\n", "\n", "$1\r\nabc\r\n",
		"$536870912\r\na", "$9223372036854775807\r\n", "%536870912\r\n:1\r\n", "*4611686018427387904\r\n:1\r\n:0\r\n",
		strings.Repeat("*536870912\r\n", 2*maxDepth),
	} {
		f.Add(stream)
	}
	f.Fuzz(func(t *testing.T, stream string) {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		whole, err := ReadValue(bufio.NewReader(strings.NewReader(stream)))
		if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > uint64(4*trustedLength+200*len(stream)) {
			t.Fatalf("took %d bytes", after.TotalAlloc-before.TotalAlloc)
		}

		var elements []Value
		each, eachErr := NewClient(bytes.NewBufferString(stream)).ReceiveEach(func(v *Value) { elements = append(elements, *v) })
		if each.Type == Array {
			each = Value{Type: Array, Elements: elements}
		}
		if err != nil {
			return
		}
		if eachErr != nil || !reflect.DeepEqual(each, whole) {
			t.Errorf("whole: %v; by element: %v, %v", whole, each, eachErr)
		}
		w := Writer{RESP3: true}
		whole.write(&w)
		if again, err := ReadValue(bufio.NewReader(bytes.NewReader(w.Buf))); err != nil || !reflect.DeepEqual(again, whole) {
			t.Errorf("%v became %v, %v", whole, again, err)
		}
	})
}
