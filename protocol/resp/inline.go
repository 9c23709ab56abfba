package resp

import (
	"encoding/hex"
	"strings"
)

const errUnbalanced = ProtocolError("unbalanced quotes in request")

func isSpace(c byte) bool { return c == ' ' || c >= '\t' && c <= '\r' }

// SplitLine returns the words of a line, as a server reads an inline command.
func SplitLine(line string) (words []string, ok bool) {
	args, err := splitInline(nil, []byte(line))
	for _, arg := range args {
		words = append(words, string(arg))
	}
	return words, err == nil
}

// splitInline appends the words of a line, by Redis's quoting rules. It
// unquotes them in place.
func splitInline(args [][]byte, line []byte) ([][]byte, error) {
	for len(line) > 0 {
		if isSpace(line[0]) {
			line = line[1:]
			continue
		}
		n := 0
		for n < len(line) && !isSpace(line[n]) && line[n] != '"' && line[n] != '\'' {
			n++
		}
		word, rest := line[:n], line[n:]
		if len(rest) > 0 && !isSpace(rest[0]) {
			var closed bool
			if word, rest, closed = unquote(word, rest); !closed || len(rest) > 0 && !isSpace(rest[0]) {
				return args, errUnbalanced
			}
		}
		args, line = append(args, word[:len(word):len(word)]), rest
	}
	return args, nil
}

// unquote appends the quoted text at the start of src to word.
func unquote(word, src []byte) (_, rest []byte, closed bool) {
	quote := src[0]
	for i := 1; i < len(src); i++ {
		c := src[i]
		switch {
		case c == quote:
			return word, src[i+1:], true
		case c != '\\' || i+1 == len(src):
		case quote == '"':
			var n int
			c, n = unescape(src[i+1:])
			i += n
		case src[i+1] == quote:
			c, i = quote, i+1
		}
		word = append(word, c)
	}
	return word, nil, false
}

// unescape reads what follows a backslash between double quotes.
func unescape(src []byte) (c byte, length int) {
	var decoded [1]byte
	if src[0] == 'x' && len(src) >= 3 {
		if _, err := hex.Decode(decoded[:], src[1:3]); err == nil {
			return decoded[0], 3
		}
	}
	if i := strings.IndexByte("nrtba", src[0]); i >= 0 {
		return "\n\r\t\b\a"[i], 1
	}
	return src[0], 1
}
