package store

import (
	"encoding/binary"

	"github.com/zeebo/xxh3"
)

// Keys are big-endian, so that they sort as their numbers do.
var be = binary.BigEndian

const (
	prefixMark   = 'm' // the checkpoint's format version, log position and next id
	prefixName   = 'n' // hash of name, name: object id
	prefixObject = 'o' // id: filter header; id, array, page: contents

	nameOffset    = 1 + 8
	objectKeySize = 1 + 8
	pageKeySize   = objectKeySize + 2 + 4
	markSize      = 4 + 8 + 8
)

var markKey = []byte{prefixMark}

func nameKey(name string) []byte {
	return append(be.AppendUint64([]byte{prefixName}, xxh3.HashString(name)), name...)
}

func objectKey(id uint64) []byte {
	return be.AppendUint64(append(make([]byte, 0, pageKeySize), prefixObject), id)
}

func arrayKey(id uint64, array int) []byte { return be.AppendUint16(objectKey(id), uint16(array)) }

func pageKey(id uint64, array, page int) []byte {
	return be.AppendUint32(arrayKey(id, array), uint32(page))
}
