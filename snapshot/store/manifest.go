package store

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/record"
	"github.com/cockroachdb/pebble/v2/vfs"
)

const (
	manifestPrefix = "MANIFEST-"
	markerPrefix   = "marker."
	manifestMarker = markerPrefix + "manifest."
	formatMarker   = markerPrefix + "format-version."
)

// essentials lets Pebble open a store that has only its manifest and its tables.
// The markers are empty files whose names can be worked out, and any sequence number will do that makes every entry visible.
type essentials struct{ vfs.FS }

func (e essentials) List(dir string) ([]string, error) {
	names, err := e.FS.List(dir)
	if manifest := newest(names, manifestPrefix); manifest != "" {
		for marker, value := range map[string]string{manifestMarker: manifest, formatMarker: pebbleFormat.String()} {
			if newest(names, marker) == "" {
				names = append(names, marker+"000001."+value)
			}
		}
	}
	return names, err
}

// everySequenceNumber is a manifest record that sets only the last sequence number, which has tag 4.
var everySequenceNumber = binary.AppendUvarint([]byte{4}, 1<<55)

func (e essentials) Open(path string, opts ...vfs.OpenOption) (vfs.File, error) {
	file, err := e.FS.Open(path, opts...)
	if err != nil || !strings.HasPrefix(e.PathBase(path), manifestPrefix) {
		return file, err
	}
	edits, _ := readManifest(file) // checkManifest reports the damage.
	var mended bytes.Buffer
	records := record.NewWriter(&mended)
	for _, edit := range append(edits, everySequenceNumber) {
		_, _ = records.WriteRecord(edit) // Close reports any error.
	}
	err = records.Close()
	return vfs.NewMemFile(mended.Bytes()), err
}

// readManifest returns the records that precede any damage, and closes the file.
func readManifest(file vfs.File) (edits [][]byte, err error) {
	for records := record.NewReader(file, 0); ; {
		var edit []byte
		r, err := records.Next()
		if errors.Is(err, io.EOF) {
			return edits, file.Close()
		}
		if err == nil {
			edit, err = io.ReadAll(r)
		}
		if err != nil {
			return edits, errors.Join(err, file.Close())
		}
		edits = append(edits, edit)
	}
}

// checkVisible fails if reads would pass over entries as too new. A manifest's first
// record names the tables but has no sequence number, and Pebble opens one that ends there.
func checkVisible(db *pebble.DB) (err error) {
	now := db.NewSnapshot()
	visible := db.Metrics().Snapshots.EarliestSeqNum
	for _, level := range db.DebugCurrentVersion().Levels {
		for table := range level.All() {
			if table.LargestSeqNum >= visible {
				err = errors.New("the newest " + manifestPrefix + "* is damaged: it lacks the record that makes its tables visible")
			}
		}
	}
	return errors.Join(err, now.Close())
}

// newest is empty if no name has the prefix.
func newest(names []string, prefix string) (found string) {
	for _, name := range names {
		if strings.HasPrefix(name, prefix) && (len(name) > len(found) || len(name) == len(found) && name > found) {
			found = name
		}
	}
	return found
}

// blame puts the name of a file in front of an error with which Pebble has refused to open.
func blame(o Options, err error) error {
	manifest, torn := checkManifest(o)
	if torn != nil {
		return fmt.Errorf("%w (%s)", torn, firstLine(err))
	}
	var lost []string
	_ = readStopped(o, true, func(s *stopped) error { // If it fails too, the first error stands.
		for name := range s.tables {
			if _, err := o.FS.Stat(o.FS.PathJoin(o.Dir, name)); errors.Is(err, fs.ErrNotExist) {
				lost = append(lost, name)
			}
		}
		return nil
	})
	if lost == nil {
		return err
	}
	return fmt.Errorf("%s is missing (%d in all), or else %s is cut short", lost[0], len(lost), o.FS.PathBase(manifest))
}

func firstLine(err error) string {
	line, _, _ := strings.Cut(err.Error(), "\n")
	return line
}

// WhyOld names the file that is to blame if the store holds an older checkpoint than it should, or none.
func WhyOld(o Options) error {
	path, err := checkManifest(o)
	return cmp.Or(err, fmt.Errorf("%s is cut short", path))
}

// checkManifest fails for a manifest that Pebble reads only in part. It takes
// the rest for a torn write, and opens an older state without a word.
func checkManifest(o Options) (path string, err error) {
	names, err := o.FS.List(o.Dir)
	if err != nil {
		return "", err
	}
	for _, marker := range []string{manifestMarker, formatMarker} {
		if newest(names, marker) == "" {
			return "", fmt.Errorf("%s* is missing", o.FS.PathJoin(o.Dir, marker))
		}
	}
	_, number, _ := strings.Cut(newest(names, manifestMarker), manifestPrefix)
	path = o.FS.PathJoin(o.Dir, manifestPrefix+number)
	file, err := o.FS.Open(path)
	if err != nil {
		return path, err
	}
	if _, err := readManifest(file); err != nil {
		return path, fmt.Errorf("%s is damaged or torn: %w", path, err)
	}
	return path, nil
}
