package main

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/ffkv/ffkv/protocol/resp"
)

// absentBit marks the numbers of items that are never added.
const absentBit = 1 << 63

var le = binary.LittleEndian

// script is a request that is encoded once, and the replies that it must get. The last 8 bytes of
// each item and key are a number, so that a client costs far less than the server that it measures.
type script struct {
	request     resp.Writer
	items, keys []blank
	// A reply may differ from what is wanted in the bits of leeway.
	want, leeway []byte
	doubtful     int
}

// blank is where a number goes: that of a request's nth item, or of that item's key.
type blank struct {
	at, nth int32
	class   class
}

// scripts are the requests of a workload, up to where they repeat.
func (w workload) scripts() (all []*script) {
	item := []byte(strings.Repeat("ffkv-bench:item:", w.itemBytes/16+1)[:w.itemBytes])
	turns := make([]int, len(w.verbs))
	for command := 0; command == 0 || command%(2*len(w.verbs)) != 0; {
		s := new(script)
		if w.inTransaction {
			s.request.Command("MULTI")
			s.expect(answer{reply: fmt.Sprintf("+OK\r\n%s*%d\r\n", strings.Repeat("+QUEUED\r\n", w.pipeline), w.pipeline)})
		}
		for range w.pipeline {
			s.addCommand(w.verbs[command%len(w.verbs)], &turns[command%len(w.verbs)], w.perCommand, item)
			command++
		}
		if all = append(all, s); w.inTransaction {
			s.request.Command("EXEC")
		}
	}
	return all
}

func (s *script) addCommand(v verb, turn *int, items int, item []byte) {
	words := v.one
	if items > 1 {
		words = slices.Concat(v.many, slices.Repeat([]string{itemMark}, items))
		s.expect(answer{reply: fmt.Sprintf("*%d\r\n", items)})
	}
	s.request.Array(len(words))
	for _, word := range words {
		next := v.answers[*turn%len(v.answers)]
		here := func() blank {
			return blank{int32(len(s.request.Buf) - len("12345678\r\n")), int32(len(s.items)), next.items}
		}
		if word == itemMark {
			s.request.Bulk(item)
			s.items, *turn = append(s.items, here()), *turn+1
			s.expect(next)
		} else if s.request.BulkString(word); strings.HasSuffix(word, keyMark) {
			s.keys = append(s.keys, here())
		}
	}
}

func (s *script) expect(a answer) {
	s.want, s.leeway = append(s.want, a.reply...), append(s.leeway, make([]byte, len(a.reply))...)
	if a.doubtful {
		s.leeway[len(s.leeway)-len("0\r\n")], s.doubtful = 0x0f, s.doubtful+1
	}
}

// numberKey changes the key that a slice ends with.
func numberKey(end []byte, number uint64) { le.PutUint64(end, le.Uint64([]byte(keyMark[1:]))+number) }

// number makes the request for the items from first on, to a server that has so many already.
func (s *script) number(w *workload, first, filled int) []byte {
	request := s.request.Buf
	start := [...]uint64{present: uint64(first % max(1, filled-filled%len(s.items))), absent: absentBit + uint64(first), fresh: uint64(filled + first)}
	for _, b := range s.items {
		le.PutUint64(request[b.at:], start[b.class]+uint64(b.nth))
	}
	if w.keys > 1 {
		for _, b := range s.keys {
			numberKey(request[b.at:], (start[b.class]+uint64(b.nth))/uint64(w.perCommand)%uint64(w.keys))
		}
	}
	return request
}

// check returns how many of the doubtful answers were wrong.
func (s *script) check(replies []byte) (wrong int, err error) {
	for at := 0; at < len(replies); at++ {
		for at+8 <= len(replies) && le.Uint64(replies[at:]) == le.Uint64(s.want[at:]) {
			at += 8
		}
		if at == len(replies) || replies[at] == s.want[at] {
			continue
		}
		if wrong++; (replies[at]^s.want[at])&^s.leeway[at] != 0 {
			from := bytes.LastIndexByte(replies[:at], '\n') + 1
			return 0, fmt.Errorf("got %.80q, not %.80q", replies[from:], s.want[from:])
		}
	}
	return wrong, nil
}
