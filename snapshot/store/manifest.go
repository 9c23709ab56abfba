package store

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2/record"
	"github.com/cockroachdb/pebble/v2/vfs"
)

const (
	manifestPrefix = "MANIFEST-"
	manifestMarker = "marker.manifest."
	formatMarker   = "marker.format-version."
)

// essentials lets Pebble open a store that has only its manifest and its tables.
// The markers are empty files whose names can be worked out, and the options are ours.
type essentials struct{ vfs.FS }

func (e essentials) List(dir string) ([]string, error) {
	names, err := e.FS.List(dir)
	names = slices.DeleteFunc(names, func(name string) bool { return strings.HasPrefix(name, "OPTIONS-") })
	if manifest := newest(names, manifestPrefix); manifest != "" {
		for marker, value := range map[string]string{manifestMarker: manifest, formatMarker: pebbleFormat.String()} {
			if newest(names, marker) == "" {
				names = append(names, marker+"000001."+value)
			}
		}
	}
	return names, err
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

// checkManifest fails for a manifest that Pebble reads only in part. It takes
// the rest for a torn write, and opens an older state without a word.
func checkManifest(o Options) error {
	names, err := o.FS.List(o.Dir)
	if err != nil {
		return err
	}
	marker := newest(names, manifestMarker)
	_, number, found := strings.Cut(marker, manifestPrefix)
	if !found {
		return fmt.Errorf("%s: the file that names the manifest is missing", o.Dir)
	}
	path := o.FS.PathJoin(o.Dir, manifestPrefix+number)
	file, err := o.FS.Open(path)
	if err != nil {
		return err
	}
	for records := record.NewReader(file, 0); err == nil; {
		var edit io.Reader
		if edit, err = records.Next(); err == nil {
			_, err = io.Copy(io.Discard, edit)
		}
	}
	if errors.Is(err, io.EOF) {
		return file.Close()
	}
	return errors.Join(fmt.Errorf("%s is damaged or torn: %w", path, err), file.Close())
}
