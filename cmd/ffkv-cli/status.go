package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/ffkv/ffkv/protocol/resp"
	"github.com/ffkv/ffkv/snapshot/ffkf"
)

// The exit statuses.
const (
	exitOK          = 0
	exitRefused     = 1
	exitFailure     = 2
	exitInterrupted = 130
)

var (
	errInterrupted = errors.New("interrupted")
	// errReported is a refusal that has been printed.
	errReported = refusal{errors.New("see above")}
)

// refusal is a failure that lies with the data, and not with the usage or the connection.
type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }

func exitStatus(err error) int {
	_, refused := errors.AsType[refusal](err)
	_, replied := errors.AsType[resp.ReplyError](err)
	switch {
	case err == nil:
		return exitOK
	case errors.Is(err, errInterrupted):
		return exitInterrupted
	case refused, replied, errors.Is(err, ffkf.ErrDamaged), errors.Is(err, ffkf.ErrNotAFile), errors.Is(err, ffkf.ErrVersion):
		return exitRefused
	}
	return exitFailure
}

// trapSignals gives work the time to clean up. A second signal ends the process.
func trapSignals() context.Context {
	ctx, stop := signal.NotifyContext(context.Background(),
		append(slices.DeleteFunc([]os.Signal{syscall.SIGHUP}, signal.Ignored), os.Interrupt, syscall.SIGTERM)...)
	context.AfterFunc(ctx, stop)
	return ctx
}

// interrupted is the error of work that a signal has stopped, or nil.
func interrupted(ctx context.Context) error {
	if ctx.Err() != nil {
		return errInterrupted
	}
	return nil
}

// unlessInterrupted is for a call that a signal cannot end, which it then leaves running.
func unlessInterrupted[T *os.File | int](ctx context.Context, call func() (T, error)) (none T, _ error) {
	var result T
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = call()
		done <- err
	}()
	select {
	case err := <-done:
		return result, err
	case <-ctx.Done():
		return none, errInterrupted
	}
}
