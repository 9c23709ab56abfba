package engine

import (
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
)

func TestADraftNeverReplacesData(t *testing.T) {
	fs := vfs.NewMem()
	draft := NewDraft(Options{FS: fs, Dir: dataDir})
	for key, db := range map[string]testDB{"drafted": openWith(t, draft.Options), "meanwhile": openOn(t, fs)} {
		db.store(key, nil)
		noError(t, db.Close())
	}
	if requireError(t, draft.Publish(), ErrNotUnused); !openOn(t, fs).exists("meanwhile") {
		t.Error("the directory lost its key")
	}
}
