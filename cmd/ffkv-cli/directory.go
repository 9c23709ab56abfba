package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"

	"github.com/hashicorp/go-hclog"

	"github.com/ffkv/ffkv/cmd/internal/reads"
	"github.com/ffkv/ffkv/cmd/internal/version"
	"github.com/ffkv/ffkv/engine"
	"github.com/ffkv/ffkv/protocol"
)

// cacheBytes is for a directory, which is always opened with hybrid storage.
const cacheBytes = 64 << 20

// engineOptions open a directory only if it holds data.
func (t *target) engineOptions() engine.Options {
	opts := t.local.Engine
	opts.Dir, opts.MustExist = t.dir, true
	opts.Storage, opts.CacheBytes = engine.Hybrid, min(cacheBytes, opts.MaxMemory/4)
	opts.Logger = hclog.New(&hclog.LoggerOptions{Name: "ffkv-cli", Level: hclog.Warn})
	opts.OnFatal = func(err error) {
		opts.Logger.Error("the last command may or may not have run", "error", err)
		os.Exit(exitFailure)
	}
	return opts
}

// watchedOptions are for reading a stopped directory, with a bar that follows the reads.
func (t *target) watchedOptions() (engine.Options, *progress) {
	opts, bar := t.engineOptions(), newProgress("opening", reads.Total(t.dir, 1))
	opts.FS = reads.Watch(bar.add)
	return opts, bar
}

// serve is a server for one connection, whose close also closes the engine. It takes the results of opening that.
func (t *target) serve(ctx context.Context, db *engine.Engine, err error) (*connection, error) {
	if err != nil {
		return nil, explainOpening(err)
	}
	opts := db.Options()
	server := protocol.NewServer(db, protocol.Options{
		Logger: opts.Logger, Version: version.String(),
		Settings: map[string]string{"max-filter-bytes": strconv.FormatUint(opts.MaxFilterBytes, 10)},
	})
	near, far := net.Pipe()
	go server.ServeConn(far)
	return t.greet(newConnection(ctx, near, func() {
		server.Shutdown()
		if err := db.Close(); err != nil {
			// The replies stand: their commands are in the log, and must not be repeated.
			opts.Logger.Warn("could not close the directory cleanly", "error", err)
		}
	}))
}

func explainOpening(err error) error {
	switch {
	case errors.Is(err, engine.ErrLocked):
		return fmt.Errorf("%w; if that is a server, reach it with -p, or stop it", err)
	case errors.Is(err, engine.ErrUnreadable):
		return refusal{err}
	}
	return err
}

func (t *target) open(ctx context.Context, opts engine.Options) (*connection, error) {
	db, err := engine.Open(opts)
	return t.serve(ctx, db, err)
}

func (t *target) openCopy(ctx context.Context) (*connection, error) {
	opts, bar := t.watchedOptions()
	db, err := engine.OpenCopy(opts)
	bar.end()
	return t.serve(ctx, db, err)
}

// openFor makes a directory only for a first command that stores a key, since an
// empty one at a mistyped path would answer "absent" from then on.
func (t *target) openFor(ctx context.Context, command []string) (*connection, error) {
	opts := t.engineOptions()
	c, err := t.open(ctx, opts)
	if !errors.Is(err, engine.ErrNoData) {
		return c, err
	}
	stores, rehearsalErr := t.rehearse(ctx, command)
	if !stores {
		return nil, cmp.Or(rehearsalErr, fmt.Errorf("%w; only a command that stores a key makes one", err))
	}
	opts.MustExist = false
	return t.open(ctx, opts)
}

func (t *target) rehearse(ctx context.Context, command []string) (storesKey bool, err error) {
	if !protocol.Describe(command).Writes {
		return false, nil
	}
	inMemory := t.engineOptions()
	inMemory.Dir, inMemory.Storage = "", engine.Memory
	db, err := engine.Open(inMemory)
	c, err := t.serve(ctx, db, err)
	if err != nil {
		return false, err
	}
	defer c.close()
	_, err = c.call(command...)
	return db.Len() > 0, err
}

func (t *target) writingInDirectory(ctx context.Context, work func(*connection) error) (err error) {
	c, err := t.open(ctx, t.engineOptions())
	if err == nil {
		defer c.close()
		return work(c)
	}
	if !errors.Is(err, engine.ErrNoData) {
		return err
	}
	draft := engine.NewDraft(t.engineOptions())
	defer func() { err = errors.Join(err, draft.Discard()) }()
	if c, err = t.open(ctx, draft.Options); err != nil {
		return err
	}
	err = work(c)
	c.close()
	if err := cmp.Or(err, interrupted(ctx)); err != nil {
		return err
	}
	return explainOpening(draft.Publish())
}
