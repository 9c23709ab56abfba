package protocol

import (
	"slices"
	"strings"
)

// parameter is a piece of a command's syntax, as COMMAND DOCS describes it.
//
// A syntax is written as Redis's manual does: WORD is typed as it stands, word
// stands for an argument, [a] is optional, <a | b> is a choice, and "a [a ...]"
// is one or more.
type parameter struct {
	kind               parameterKind
	name, token        string
	optional, multiple bool
	parts              []parameter // of a block or a choice
}

// parameterKind is Redis's name for it.
type parameterKind string

const (
	keyParameter    parameterKind = "key"
	valueParameter  parameterKind = "string"
	tokenParameter  parameterKind = "pure-token"
	blockParameter  parameterKind = "block"
	choiceParameter parameterKind = "oneof"
)

// keyNames are the words of a syntax that stand for keys.
var keyNames = []string{"key", "newkey", "source", "destination"}

// privateNames are those that stand for what users store, or log in with.
var privateNames = []string{"item", "value", "member", "increment", "decrement", "chunk", "password"}

// hasPrivate leaves out items that a token sets apart, since none of them can pass for another argument.
func hasPrivate(parameters []parameter) bool {
	return slices.ContainsFunc(parameters, func(p parameter) bool {
		return slices.Contains(privateNames, p.name) && p.token == "" || hasPrivate(p.parts)
	})
}

// syntaxReader is the words that are left.
type syntaxReader []string

var bracketsApart = strings.NewReplacer("[", "[ ", "]", " ]", "<", "< ", ">", " >")

func parseSyntax(syntax string) []parameter {
	r := syntaxReader(strings.Fields(bracketsApart.Replace(syntax)))
	return r.sequence()
}

func (r *syntaxReader) take(word string) bool {
	found := len(*r) > 0 && (*r)[0] == word
	if found {
		*r = (*r)[1:]
	}
	return found
}

func (r *syntaxReader) sequence() (all []parameter) {
	for len(*r) > 0 && !strings.ContainsAny((*r)[0], "|]>") {
		switch word := (*r)[0]; {
		case r.take("..."):
			all = []parameter{join(blockParameter, all)}
			all[0].multiple = true
		case r.take("<"):
			all = append(all, r.choice(">"))
		case r.take("["):
			all = appendOptional(all, r.choice("]"))
		case r.take(word):
			all = appendWord(all, word)
		}
	}
	return all
}

func (r *syntaxReader) choice(end string) parameter {
	var choices []parameter
	for more := true; more; more = r.take("|") {
		choices = append(choices, join(blockParameter, r.sequence()))
	}
	r.take(end)
	return join(choiceParameter, choices)
}

func join(kind parameterKind, parts []parameter) parameter {
	if len(parts) == 1 {
		return parts[0]
	}
	return parameter{kind: kind, name: parts[0].name + "-" + string(kind), parts: slices.Clone(parts)}
}

func appendWord(all []parameter, word string) []parameter {
	p := parameter{kind: valueParameter, name: strings.ToLower(word)}
	switch last := len(all) - 1; {
	case p.name != word:
		p.kind, p.token = tokenParameter, word
	case slices.Contains(keyNames, word):
		p.kind = keyParameter
	case last >= 0 && all[last].kind == tokenParameter && !all[last].optional:
		p.token, all = all[last].token, all[:last]
	}
	return append(all, p)
}

// appendOptional folds "a b [a b ...]" into one parameter.
func appendOptional(all []parameter, p parameter) []parameter {
	if first := len(all) - max(len(p.parts), 1); p.multiple && first >= 0 {
		if repeated := join(blockParameter, all[first:]); repeated.name == p.name {
			repeated.multiple = true
			return append(all[:first], repeated)
		}
	}
	p.optional = true
	return append(all, p)
}

// anyNumber, as the most arguments, sets no bound.
const anyNumber = 1 << 30

// bounds returns how many arguments some parameters take. Options can be
// repeated, so with any the handler says what is too many.
func bounds(parameters []parameter) (least, most int) {
	for _, p := range parameters {
		low, high := 1, 1
		switch p.kind {
		case blockParameter:
			low, high = bounds(p.parts)
		case choiceParameter:
			low = anyNumber
			for part := range slices.Chunk(p.parts, 1) {
				partLow, partHigh := bounds(part)
				low, high = min(low, partLow), max(high, partHigh)
			}
		case tokenParameter:
			low = 0
		}
		if p.token != "" {
			low, high = low+1, anyNumber
		}
		if p.multiple {
			high = anyNumber
		}
		if most = min(most+high, anyNumber); !p.optional {
			least += low
		}
	}
	return least, most
}

// keyRange says which arguments are keys: every step-th before end. They come first.
type keyRange struct{ end, step int }

func keysIn(parameters []parameter) keyRange {
	keys := keyRange{step: 1}
	for _, p := range parameters {
		if p.kind != keyParameter && (p.kind != blockParameter || p.parts[0].kind != keyParameter) {
			break
		}
		if keys.end++; p.multiple {
			return keyRange{anyNumber, max(len(p.parts), 1)}
		}
	}
	return keys
}

// appendTo appends the keys among a command's arguments.
func (r keyRange) appendTo(keys, args [][]byte) [][]byte {
	for i := 0; i < min(r.end, len(args)); i += r.step {
		keys = append(keys, args[i])
	}
	return keys
}
