package main

import (
	"bufio"
	"strings"
	"testing"

	"github.com/ffkv/ffkv/protocol/resp"
)

func TestFormats(t *testing.T) {
	for _, c := range []struct{ reply, human, raw, json string }{
		{"+OK\r\n", "OK", "OK\n", `"OK"`},
		{"$4\r\na\x1b\"\n\r\n", `"a\x1b\"\n"`, "a\x1b\"\n\n", `"a\u001b\"\n"`},
		{"$2\r\n\xffa\r\n", `"\xffa"`, "\xffa\n", `{"base64":"/2E="}`},
		{"%1\r\n$1\r\n\xff\r\n:1\r\n", `1# "\xff" => (integer) 1`, "\xff\n1\n", `{"pairs":[[{"base64":"/w=="},1]]}`},
		{"%1\r\n+error\r\n+\x1b\\\r\n", `1# error => \x1b\`, "error\n\x1b\\\n", `{"pairs":[["error","\u001b\\"]]}`},
		{"+\u009b\U000e0001é\r\n", `\u009b\U000e0001é`, "\u009b\U000e0001é\n", `"\u009b\udb40\udc01é"`},
		{"*0\r\n", "(empty)", "", "[]"},
		{"*2\r\n#t\r\n-ERR full\r\n", "1) (true)\n2) (error) ERR full", "1\nERR full\n", `[true,{"error":"ERR full"}]`},
		{"*2\r\n$-1\r\n*2\r\n:1\r\n:-1\r\n", "1) (nil)\n2) 1) (integer) 1\n   2) (integer) -1", "\n1\n-1\n", "[null,[1,-1]]"},
		{"%2\r\n+z\r\n:1\r\n+a\r\n_\r\n", "1# z => (integer) 1\n2# a => (nil)", "z\n1\na\n\n", `{"z":1,"a":null}`},
	} {
		v, err := resp.ReadValue(bufio.NewReader(strings.NewReader(c.reply)))
		if human, raw, json := formatHuman(v, ""), formatRaw(v), formatJSON(v); err != nil || human != c.human || raw != c.raw || json != c.json {
			t.Errorf("%q: got %q, %q, %q, %v", c.reply, human, raw, json, err)
		}
	}
}
