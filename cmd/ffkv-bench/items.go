package main

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
)

// itemKind is an endless sequence of distinct items.
type itemKind struct {
	name   string
	append func(dst []byte, i int) []byte
}

var (
	numbers = itemKind{"numbers", func(dst []byte, i int) []byte { return strconv.AppendInt(dst, int64(i), 10) }}
	uuids   = itemKind{"UUIDs", appendUUID}
	urls    = itemKind{"URLs", func(dst []byte, i int) []byte {
		dst = strconv.AppendInt(append(dst, "https://www.example.com/shop/"...), int64(i%1000), 10)
		dst = strconv.AppendInt(append(dst, "/product?id="...), int64(i/1000), 10)
		return append(dst, "&utm_source=newsletter"...)
	}}
)

func appendUUID(dst []byte, i int) []byte {
	var id [16]byte
	random := rand.NewPCG(uint64(i), uint64(i))
	binary.BigEndian.PutUint64(id[:], random.Uint64())
	binary.BigEndian.PutUint64(id[8:], random.Uint64())
	id[6], id[8] = id[6]&0x0f|0x40, id[8]&0x3f|0x80 // Version 4.
	dst = hex.AppendEncode(dst, id[:4])
	for _, group := range [][]byte{id[4:6], id[6:8], id[8:10], id[10:]} {
		dst = hex.AppendEncode(append(dst, '-'), group)
	}
	return dst
}

// readWords gives a file's words, then pairs of them, and so on.
func readWords(path string) (itemKind, error) {
	const fewest = 100
	text, err := os.ReadFile(path)
	if err != nil {
		return itemKind{}, fmt.Errorf("%w; give --words a word list", err)
	}
	words := slices.Compact(slices.Sorted(strings.FieldsSeq(string(text))))
	if len(words) < fewest {
		return itemKind{}, fmt.Errorf("%s has fewer than %d different words", path, fewest)
	}
	return itemKind{"words", func(dst []byte, i int) []byte {
		for ; i >= len(words); i /= len(words) {
			dst = append(append(dst, words[i%len(words)]...), ' ')
		}
		return append(dst, words[i]...)
	}}, nil
}
