package resp

import (
	"bufio"
	"io"
	"strconv"
)

// Client sends commands and reads their replies in order. It never sends one twice.
type Client struct {
	// Requests collects commands until the next Flush.
	Requests Writer

	conn    io.Writer
	replies *bufio.Reader
}

// NewClient uses conn, which stays the caller's to close.
func NewClient(conn io.ReadWriter) *Client {
	return &Client{conn: conn, replies: bufio.NewReaderSize(conn, 64<<10)}
}

// Flush sends the requests.
func (c *Client) Flush() (err error) {
	if len(c.Requests.Buf) > 0 {
		_, err = c.conn.Write(c.Requests.Buf)
		c.Requests.Buf = c.Requests.Buf[:0]
	}
	return err
}

// Receive returns the next reply, which may be an Error.
func (c *Client) Receive() (Value, error) { return ReadValue(c.replies) }

// Do sends a command and returns its reply.
func (c *Client) Do(args ...string) (Value, error) {
	c.Requests.Command(args...)
	if err := c.Flush(); err != nil {
		return Value{}, err
	}
	return c.Receive()
}

// ReceiveStart is Receive, but of an array it reads only the length, as its Text.
// The elements then come as replies of their own.
func (c *Client) ReceiveStart() (Value, error) {
	if start, err := c.replies.Peek(1); err != nil || Type(start[0]) != Array {
		return c.Receive()
	}
	v, length, err := readStart(c.replies, 0)
	if v.Type == Array {
		v.Text = strconv.FormatInt(length, 10)
	}
	return v, err
}

// ReceiveEach is Receive, but visits the elements of an array instead of keeping them.
func (c *Client) ReceiveEach(visit func(*Value)) (Value, error) {
	start, err := c.ReceiveStart()
	if err != nil || start.Type != Array {
		return start, err
	}
	left, err := strconv.Atoi(start.Text)
	digits := [2]Value{{Type: Integer, Text: "0"}, {Type: Integer, Text: "1"}}
	for left > 0 && err == nil {
		// Filters answer with long runs of these.
		buffered, _ := c.replies.Peek(min(c.replies.Buffered(), 4*left)) // They are there.
		rest := buffered
		for ; len(rest) >= 4 && [4]byte(rest) == Digits[rest[1]&1]; rest, left = rest[4:], left-1 {
			visit(&digits[rest[1]&1])
		}
		if _, _ = c.replies.Discard(len(buffered) - len(rest)); left > 0 {
			var element Value
			if element, err = c.Receive(); err == nil {
				visit(&element)
			}
			left--
		}
	}
	return start, err
}
