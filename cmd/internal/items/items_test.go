package items

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/unicode"
)

var clean = []string{"alice", "zoë b", "x,y"}

func read(f Format, r io.Reader) (items []string, err error) {
	err = f.Each(r, func(item []byte) error {
		items = append(items, string(item))
		return nil
	})
	return items, err
}

func utf16(order unicode.Endianness, mark unicode.BOMPolicy, text string) string {
	encoded, _ := unicode.UTF16(order, mark).NewEncoder().String(text)
	return encoded
}

// savedAs is a text in each form that has the same items.
func savedAs(text string) []string {
	crlf := strings.ReplaceAll(text, "\n", "\r\n")
	return []string{
		text, crlf, strings.ReplaceAll(text, "\n", "\r"), strings.ReplaceAll(text, "\n", "\r\r\n"), strings.TrimSuffix(text, "\n"), "\ufeff" + crlf,
		utf16(unicode.LittleEndian, unicode.UseBOM, crlf), utf16(unicode.BigEndian, unicode.UseBOM, text), text + "\n \t\n\n",
	}
}

func TestFilesAsPeopleSaveThemGiveTheSameItems(t *testing.T) {
	name := Format{Column: "name"}
	for text, format := range map[string]Format{
		"alice\nzoë b\nx,y\n":                                  {},
		"\nalice\n\n  \n\ufeffzoë b\nx,y\n":                    {},
		" alice\nzoë b\u00a0\n\tx,y \n":                        {Trim: true},
		"id,name\n1,alice\n2,\"zoë b\"\n3,\"x,y\"\n":           name,
		"\n,\n ID , NAME \n1,alice\n,\n4,\n2,zoë b\n3,\"x,y\"": name,
		"Name;id\nalice;1\nzoë b;2\nx,y;3\n":                   name,
		"\"id\"\t\"name\"\n1\talice\n2\tzoë b\n3\tx,y\n":       name,
		"name,by\nalice,name\nzoë b,name\n\"x,y\",id\n":        name,
		"name\nalice\nzoë b\n\"x,y\"\n":                        name,
		"Name,name\n1,alice\n2,zoë b\n3,\"x,y\"\n":             name,
		"\"a\nb\",name\n\"1\n2\",alice\n2,zoë b\n3,\"x,y\"\n":  name,
		"id:name\n1:alice\n2:zoë b\n3:x,y\n":                   {Column: "name", Delimiter: ':'},
		"id, name\n1, alice\n2, zoë b\n3, \"x,y\"\n":           {Column: "name", Trim: true},
	} {
		for _, saved := range savedAs(text) {
			if got, err := read(format, iotest.OneByteReader(strings.NewReader(saved))); err != nil || !slices.Equal(got, clean) {
				t.Errorf("%q: got %q, %v", saved, got, err)
			}
		}
	}
}

func TestAmbiguousFilesGetAdviceThatWorks(t *testing.T) {
	name, rows := Format{Column: "name"}, "1,alice\n2,zoë b\n3,\"x,y\"\n"
	for _, c := range []struct {
		text          string
		asked         Format
		advice        string
		following     *Format
		followedItems []string
	}{
		{"Users\n\nid,name\n" + rows, name, "--skip-lines 2", &Format{Column: "name", SkipLines: 2}, clean},
		{"Name,\nid,name\n" + rows, name, "--skip-lines 1", &Format{Column: "name", SkipLines: 1}, clean},
		{"Name\nid;name\n1;alice\n", name, "--skip-lines 1", &Format{Column: "name", SkipLines: 1}, clean[:1]},
		{"Name,exported today\nid,name\n" + rows, name, "--skip-lines 1", &Format{Column: "name", SkipLines: 1}, clean},
		{"name,by\nalice,name\n", name, "--skip-lines 0", &Format{Column: "name", HeaderIsNext: true}, clean[:1]},
		{"name\th\nalice\t\"big\nbob\tsmall\"\n", name, "line 2 has a quoted value", &Format{Column: "name", Verbatim: true}, clean[:1]},
		{"a\nb\x1a", Format{}, "--trim", &Format{Trim: true}, []string{"a", "b"}},
		{text: "name\n\"a\nb\"\n", asked: name, advice: "runs on"},
		{text: "\xff\xfea\x00\n\x00b\x00c", advice: "line 2 is not UTF-8"},
		{"Name,\nid,name\n1,name\n", name, "--skip-lines 1", &Format{Column: "name", SkipLines: 1}, []string{"name"}},
		{"id:name\n1:alice\n", name, "--delimiter", &Format{Column: "name", Delimiter: ':'}, clean[:1]},
		{"id,name\n" + rows, Format{Column: "name", Delimiter: ';'}, "split at ','", &name, clean},
		{"a\nb \n", Format{}, "line 2 has space", &Format{Verbatim: true}, []string{"a", "b "}},
		{"a\r\nzo\xeb\r\x00\r\n", Format{}, "line 2 is not UTF-8", &Format{Verbatim: true}, []string{"a", "zo\xeb\r\x00"}},
		{"id,name\n1, alice\n", name, "--trim", &Format{Column: "name", Trim: true}, clean[:1]},
		{"title\na\n\x00", Format{SkipLines: 1}, "line 3", nil, nil},
		{text: utf16(unicode.LittleEndian, unicode.IgnoreBOM, "a\nb\n"), advice: "byte-order mark"},
		{text: utf16(unicode.BigEndian, unicode.IgnoreBOM, "name\nb\n"), asked: name, advice: "byte-order mark"},
		{text: "\nid,name\n1,a\n2,b,c\n", asked: name, advice: "line 4 has 3 fields"},
		{text: "id,name\n1,a\"b\n", asked: name, advice: "line 2 is not CSV"},
		{text: "NAME,Name\n1,2\n", asked: name, advice: "more than one"},
		{text: "", asked: name, advice: "no header"},
		{text: "a\n" + strings.Repeat("b", MaxLineBytes+1), advice: "line 2 is longer"},
		{text: "name\n\"" + strings.Repeat("b\n", MaxLineBytes), asked: name, advice: "quote left open"},
	} {
		if _, err := read(c.asked, strings.NewReader(c.text)); err == nil || !strings.Contains(err.Error(), c.advice) {
			t.Errorf("%.40q: got %v, want %q", c.text, err, c.advice)
		}
		if c.following != nil {
			if got, err := read(*c.following, strings.NewReader(c.text)); err != nil || !slices.Equal(got, c.followedItems) {
				t.Errorf("%q with the advice: got %q, %v", c.text, got, err)
			}
		}
	}
}

func TestAFailedReadLeavesNoHalfItem(t *testing.T) {
	for _, format := range []Format{{SkipLines: 1}, {Column: "name"}} {
		text := strings.NewReader("name\n" + strings.Repeat("alice\n", headBytes) + "ali")
		got, err := read(format, io.MultiReader(text, iotest.ErrReader(io.ErrUnexpectedEOF)))
		if !errors.Is(err, io.ErrUnexpectedEOF) || slices.Contains(got, "ali") {
			t.Errorf("%+v: got %d items and %v", format, len(got), err)
		}
	}
}
