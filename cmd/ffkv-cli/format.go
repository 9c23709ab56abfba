package main

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ffkv/ffkv/protocol/resp"
)

// escape keeps a server's text from acting on a terminal.
func escape(text string) string {
	quoted := strconv.Quote(text)
	return strings.ReplaceAll(quoted[1:len(quoted)-1], `\"`, `"`)
}

// formatLines shows text that is meant for people.
func formatLines(text string) string {
	var lines []string
	for line := range strings.Lines(text) {
		lines = append(lines, escape(strings.TrimRight(line, "\r\n")))
	}
	return strings.Join(lines, "\n")
}

func boolText(v resp.Value) string { return strconv.FormatBool(v.Text == "t") }

// formatHuman shows types and nesting as redis-cli does on a terminal.
func formatHuman(v resp.Value, indent string) string {
	switch v.Type {
	case resp.Simple:
		return escape(v.Text)
	case resp.Error:
		return "(error) " + escape(v.Text)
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
	case resp.Array, resp.Set, resp.Map:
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
	case resp.Array, resp.Set:
		for _, element := range v.Elements {
			parts = append(parts, formatJSON(element))
		}
		return "[" + strings.Join(parts, ",") + "]"
	case resp.Map:
		for pair := range slices.Chunk(v.Elements, 2) {
			parts = append(parts, jsonString(pair[0].Text)+":"+formatJSON(pair[1]))
		}
		return "{" + strings.Join(parts, ",") + "}"
	}
	return jsonString(v.Text)
}

func jsonString(text string) string {
	quoted, _ := json.Marshal(text) // Any string can be encoded.
	return string(quoted)
}
