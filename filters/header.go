package filters

import (
	"cmp"
	"encoding/binary"
)

// headerPart is a struct that is stored as its fields, little-endian, in order.
type headerPart interface {
	bloomHeader | windowHeader | layerHeader | cuckooHeader | tableHeader
}

func appendPart[T headerPart](dst []byte, part T) []byte {
	dst, _ = binary.Append(dst, le, part) // It fails only for types of no fixed size.
	return dst
}

// headerReader takes a header apart, and keeps the first error.
type headerReader struct {
	rest []byte
	err  error
}

func readPart[T headerPart](r *headerReader) (part T) {
	n, err := binary.Decode(r.rest, le, &part)
	if r.rest = r.rest[n:]; err != nil {
		r.err = cmp.Or(r.err, malformed("header is cut short"))
	}
	return part
}

// readSubFilters reads the rest of the header, which has one part for each.
func readSubFilters[T headerPart](r *headerReader) (parts []T) {
	for r.err == nil && (len(r.rest) > 0 || len(parts) == 0) {
		if parts = append(parts, readPart[T](r)); len(parts) > MaxSubFilters {
			r.err = malformed("header has too many sub-filters")
		}
	}
	return parts
}
