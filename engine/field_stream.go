package engine

import (
	"bytes"
	"cmp"
	"encoding/binary"

	"github.com/ffkv/ffkv/engine/internal/ordered"
	"github.com/ffkv/ffkv/snapshot/store"
)

// streamedField is a field or its removal. Its bytes are valid while it is yielded.
type streamedField struct {
	hash        uint64
	name, value []byte
	removed     bool
}

// fieldStream yields fields by hash and then by name, until yield returns false.
type fieldStream func(yield func(streamedField) bool) error

func noFields(func(streamedField) bool) error { return nil }

func appendFieldPart(dst []byte, hash uint64, name []byte) []byte {
	return append(binary.BigEndian.AppendUint64(dst, hash), name...)
}

// streamStored yields a body's fields from a hash on.
func streamStored(r *store.Reader, in home, from uint64) fieldStream {
	return func(yield func(streamedField) bool) error {
		var malformed error
		err := r.Parts(in.Space, in.id, appendFieldPart(nil, from, nil), func(part, value []byte) bool {
			if len(part) < 8 {
				malformed = store.ErrMalformed
			}
			return malformed == nil && yield(streamedField{hash: binary.BigEndian.Uint64(part), name: part[8:], value: value})
		})
		return cmp.Or(err, malformed)
	}
}

// overlaid lays changes, from a hash on, over a stream that starts there.
func overlaid(below fieldStream, changes *ordered.Table[fieldChange], from uint64) fieldStream {
	return func(yield func(streamedField) bool) error {
		cursor, more := changes.Seek(from), true
		// upTo yields the changes up to a field, or all that are left, and reports whether one replaces it.
		upTo := func(f *streamedField) (replaced bool) {
			for hash, change, found := cursor.Peek(); found && more && (f == nil || hash <= f.hash); hash, change, found = cursor.Peek() {
				name, value := change.split()
				if f != nil && hash == f.hash {
					if order := bytes.Compare(name, f.name); order > 0 {
						break
					} else if order == 0 {
						replaced = true
					}
				}
				cursor.Skip()
				more = yield(streamedField{hash, name, value, change.removed})
			}
			return replaced
		}
		err := below(func(f streamedField) bool {
			if !upTo(&f) && more {
				more = yield(f)
			}
			return more
		})
		if err == nil {
			upTo(nil)
		}
		return err
	}
}

func writeFields(out *store.Checkpoint, to store.Body, fields fieldStream) (err error) {
	var part []byte
	reading := fields(func(f streamedField) bool {
		if part = appendFieldPart(part[:0], f.hash, f.name); f.removed {
			err = out.DeletePart(to, part)
		} else {
			err = out.PutPart(to, part, f.value)
		}
		return err == nil
	})
	return cmp.Or(reading, err)
}
