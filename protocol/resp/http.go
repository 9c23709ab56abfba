package resp

import (
	"bytes"
	"regexp"
)

var requestLine = regexp.MustCompile(`^\S+ (\*|/.*|\w+://.*) HTTP/\d\.\d\r?\n$`)

// isHTTP finds the first line of a request, or its Host header. A web page can make a
// browser send one to any port, with a body whose lines would pass for inline commands.
func isHTTP(line []byte) bool {
	const host, longestEnd = "Host:", " HTTP/1.1\r\n"
	return bytes.EqualFold(line[:min(len(line), len(host))], []byte(host)) ||
		bytes.Contains(line[max(0, len(line)-len(longestEnd)):], []byte(" HTTP/")) && requestLine.Match(line)
}
