package protocol

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
)

// quote makes a client's text safe to show in an error.
func quote(text []byte) string {
	const most = 64
	quoted := strconv.Quote(string(text[:min(len(text), most)]))
	if len(text) > most {
		return "'" + quoted[1:len(quoted)-1] + "...'"
	}
	return "'" + quoted[1:len(quoted)-1] + "'"
}

// quoteName leaves out the arguments of a whole command that was sent as one word.
func quoteName(word []byte) string {
	if end := bytes.IndexAny(word, " \t\r\n"); end >= 0 {
		return quote(word[:end]) + " with more in the same word"
	}
	return quote(word)
}

// misfit is an error about one word of a request. Its format has a %s for that.
type misfit struct {
	format string
	word   []byte
}

func (m misfit) Error() string { return fmt.Sprintf(m.format, quote(m.word)) }

// withoutWord names the word of a misfit by its place. An item, a value or a password
// lands in the place of an option by a missing quote, and programs log their errors.
func withoutWord(err error, request [][]byte) error {
	m, ok := errors.AsType[misfit](err)
	if !ok || len(m.word) == 0 {
		return err
	}
	place := slices.IndexFunc(request, func(word []byte) bool { return len(word) > 0 && &word[0] == &m.word[0] })
	return fmt.Errorf(m.format, fmt.Sprintf("<argument %d>", place))
}

// word is room for any command name or option.
type word [32]byte

// upper returns text in upper case, or as it is if it is too long to be a word.
func (w *word) upper(text []byte) []byte {
	if len(text) > len(w) {
		return text
	}
	for i, c := range text {
		if 'a' <= c && c <= 'z' {
			c -= 'a' - 'A'
		}
		w[i] = c
	}
	return w[:len(text)]
}

// arguments reads a command's arguments in order, and keeps the first error.
// After one, it has no more to give.
type arguments struct {
	rest [][]byte
	err  error

	last     []byte // the last option, as typed
	word     word
	hasItems bool // the word ITEMS has been found
}

func (a *arguments) more() bool { return a.err == nil && len(a.rest) > 0 }

func (a *arguments) fail(err error) {
	if a.err == nil {
		a.err = err
	}
}

func (a *arguments) next(what string) (arg []byte) {
	if !a.more() {
		a.fail(fmt.Errorf("wrong number of arguments: %s is missing", what))
		return nil
	}
	arg, a.rest = a.rest[0], a.rest[1:]
	return arg
}

// option returns the next argument in upper case.
func (a *arguments) option() []byte {
	a.last = a.next("an option")
	return a.word.upper(a.last)
}

// unknown refuses the last option.
func (a *arguments) unknown() { a.fail(misfit{"unknown option %s", a.last}) }

// choice reads one of some words, and returns which. After an error it is the first.
func (a *arguments) choice(words ...string) int {
	option := a.option()
	for i, word := range words {
		if word == string(option) {
			return i
		}
	}
	a.unknown()
	return 0
}

// end refuses any argument that is left, and returns the first error.
func (a *arguments) end() error {
	if a.more() {
		a.fail(misfit{"wrong number of arguments: %s is one too many", a.rest[0]})
	}
	return a.err
}

// parseInteger takes only the plain spelling, as Redis does: no plus sign, no leading zeros.
func parseInteger(text []byte) (n int64, ok bool) {
	var plain word
	if len(text) == 0 || len(text) > len(plain) {
		return 0, false
	}
	n, err := strconv.ParseInt(string(text), 10, 64)
	return n, err == nil && bytes.Equal(strconv.AppendInt(plain[:0], n, 10), text)
}

func (a *arguments) integer(what string) int64 {
	arg := a.next(what)
	n, ok := parseInteger(arg)
	if !ok {
		a.fail(misfit{what + " must be an integer, not %s", arg})
	}
	return n
}

func (a *arguments) atLeast(least int64, what string) int64 {
	n := a.integer(what)
	if n < least {
		a.fail(fmt.Errorf("%s must be at least %d", what, least))
	}
	return n
}

// seed takes any 64 bits, so that it takes whatever STATS reports.
func (a *arguments) seed() *uint64 {
	arg := a.next("seed")
	n, err := strconv.ParseUint(string(arg), 10, 64)
	if err != nil {
		a.fail(misfit{fmt.Sprintf("seed must be an integer from 0 to %d, not %%s", uint64(math.MaxUint64)), arg})
	}
	return &n
}

func (a *arguments) number(what string) float64 {
	arg := a.next(what)
	n, err := strconv.ParseFloat(string(arg), 64)
	// Go allows underscores between digits, and Redis does not.
	if err != nil || bytes.ContainsRune(arg, '_') {
		a.fail(misfit{what + " must be a number, not %s", arg})
	}
	return n
}

// beforeItems reports whether an INSERT command has another option. Without the word ITEMS, any may be an item.
func (a *arguments) beforeItems() bool {
	a.hasItems = a.hasItems || slices.ContainsFunc(a.rest, a.isItems)
	return a.more() && a.hasItems && !a.isItems(a.rest[0])
}

func (a *arguments) isItems(word []byte) bool { return string(a.word.upper(word)) == "ITEMS" }

// items returns what follows the options and the word ITEMS.
func (a *arguments) items() [][]byte {
	if len(a.rest) < 2 || !a.isItems(a.rest[0]) {
		a.fail(errors.New("wrong number of arguments: ITEMS and at least one item must come last"))
		return nil
	}
	return a.rest[1:]
}
