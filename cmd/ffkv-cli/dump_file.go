package main

import (
	"context"
	"io"

	"github.com/ffkv/ffkv/snapshot/ffkf"
)

// dumpFile is a backup or an FFKF file that is being read.
type dumpFile struct {
	*input
	// first is valid until the second call of next, which starts with it again.
	first ffkf.Page
	next  ffkf.Source
	read  countingWriter
	bar   *progress
}

func openDump(ctx context.Context, path, doing string) (*dumpFile, error) {
	in, err := openInput(ctx, path)
	if err != nil {
		return nil, err
	}
	f := &dumpFile{input: in, bar: newProgress(doing, in.size)}
	f.read.w = f.bar
	pages, started := ffkf.ReadFile(io.TeeReader(in, &f.read)), false
	if f.first, err = pages(); err != nil {
		f.close()
		return nil, in.blame(err)
	}
	f.next = func() (ffkf.Page, error) {
		if !started {
			started = true
			return f.first, nil
		}
		page, err := pages()
		return page, in.blame(err)
	}
	return f, nil
}

func (f *dumpFile) close() {
	f.bar.end()
	f.input.close()
}
