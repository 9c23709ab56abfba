package main

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/ffkv/ffkv/protocol/resp"
)

// defuse keeps a message from acting on a terminal, or passing for several.
func defuse(text string) string {
	var safe strings.Builder
	for len(text) > 0 {
		r, n := utf8.DecodeRuneInString(text)
		if quoted := strconv.Quote(text[:n]); r == '"' || r == '\\' {
			safe.WriteRune(r)
		} else {
			safe.WriteString(quoted[1 : len(quoted)-1])
		}
		text = text[n:]
	}
	return safe.String()
}

// oneLine is for a message that may be several joined errors.
func oneLine(text string) string { return defuse(strings.ReplaceAll(text, "\n", "; ")) }

// formatLines shows text that is meant for people.
func formatLines(text string) string {
	var lines []string
	for line := range strings.Lines(text) {
		lines = append(lines, defuse(strings.TrimRight(line, "\r\n")))
	}
	return strings.Join(lines, "\n")
}

func boolText(v resp.Value) string { return strconv.FormatBool(v.Text == "t") }

// formatHuman shows types and nesting as redis-cli does on a terminal.
func formatHuman(v resp.Value, indent string) string {
	switch v.Type {
	case resp.Simple:
		return defuse(v.Text)
	case resp.Error:
		return "(error) " + defuse(v.Text)
	case resp.Integer:
		return "(integer) " + v.Text
	case resp.Double:
		return "(double) " + v.Text
	case resp.Bulk:
		return strconv.Quote(v.Text)
	case resp.Verbatim:
		return formatLines(v.Text)
	case resp.Boolean:
		return "(" + boolText(v) + ")"
	case resp.Null:
		return "(nil)"
	}
	if len(v.Elements) == 0 {
		return "(empty)"
	}
	size, mark := 1, ") "
	if v.Type == resp.Map {
		size, mark = 2, "# "
	}
	var lines []string
	digits := len(strconv.Itoa(len(v.Elements) / size))
	for entry := range slices.Chunk(v.Elements, size) {
		parts := make([]string, len(entry))
		for i, element := range entry {
			parts[i] = formatHuman(element, indent+strings.Repeat(" ", digits+len(mark)))
		}
		lines = append(lines, fmt.Sprintf("%*d%s%s", digits, len(lines)+1, mark, strings.Join(parts, " => ")))
	}
	return strings.Join(lines, "\n"+indent)
}

// formatRaw is for scripts: one bare value a line, the same in RESP2 and RESP3.
func formatRaw(v resp.Value) string {
	switch v.Type {
	case resp.Array, resp.Set, resp.Map, resp.Push:
		var lines strings.Builder
		for _, element := range v.Elements {
			lines.WriteString(formatRaw(element))
		}
		return lines.String()
	case resp.Boolean:
		if v.Text == "t" {
			return "1\n"
		}
		return "0\n"
	}
	return v.Text + "\n"
}

// formatJSON keeps the order of a map.
func formatJSON(v resp.Value) string {
	var parts []string
	switch v.Type {
	case resp.Integer:
		return v.Text
	case resp.Double:
		if json.Valid([]byte(v.Text)) { // JSON has no infinity.
			return v.Text
		}
	case resp.Boolean:
		return boolText(v)
	case resp.Null:
		return "null"
	case resp.Error:
		return `{"error":` + jsonString(v.Text) + "}"
	case resp.Array, resp.Set, resp.Push:
		for _, element := range v.Elements {
			parts = append(parts, formatJSON(element))
		}
		return "[" + strings.Join(parts, ",") + "]"
	case resp.Map:
		return jsonMap(v.Elements)
	}
	return jsonString(v.Text)
}

// jsonMap is a list of pairs if JSON cannot have one of the keys, or if the object would pass for one of ours.
func jsonMap(elements []resp.Value) string {
	var members, pairs []string
	plain := len(elements) != 2 || !slices.Contains([]string{"error", "base64", "pairs"}, elements[0].Text)
	for pair := range slices.Chunk(elements, 2) {
		key, value := jsonString(pair[0].Text), formatJSON(pair[1])
		members, pairs, plain = append(members, key+":"+value), append(pairs, "["+key+","+value+"]"), plain && key[0] == '"'
	}
	if plain {
		return "{" + strings.Join(members, ",") + "}"
	}
	return `{"pairs":[` + strings.Join(pairs, ",") + "]}"
}

// jsonString loses no bytes.
func jsonString(text string) string {
	if !utf8.ValidString(text) {
		return `{"base64":"` + base64.StdEncoding.EncodeToString([]byte(text)) + `"}`
	}
	quoted, _ := json.Marshal(text) // Any string can be encoded.
	if !strings.ContainsFunc(text, isUnprintable) {
		return string(quoted)
	}
	var safe strings.Builder
	for _, r := range string(quoted) {
		if !isUnprintable(r) {
			safe.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&safe, `\u%04x`, unit)
		}
	}
	return safe.String()
}

func isUnprintable(r rune) bool { return !strconv.IsPrint(r) }

// userText is a key's name or an item, in a report.
type userText string

func (t userText) String() string               { return strconv.Quote(string(t)) }
func (t userText) MarshalJSON() ([]byte, error) { return []byte(jsonString(string(t))), nil } //nolint:unparam // It is a json.Marshaler.

func size(bytes uint64) string {
	if bytes < humanize.KiByte {
		return counted(bytes, "byte")
	}
	return humanize.IBytesN(bytes, 3)
}

// counted is "1 key" or "2,000 keys".
func counted[N int | int64 | uint64](n N, thing string) string {
	return humanize.Comma(int64(n)) + " " + english.PluralWord(int(n), thing, "")
}
