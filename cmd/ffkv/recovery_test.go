package main

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ffkv/ffkv/engine"
)

// stallingLog holds the end of the opening back until its progress has been logged.
type stallingLog struct {
	hclog.Logger
	reported chan struct{}
}

func (l stallingLog) Info(message string, args ...any) {
	l.Logger.Info(message, args...)
	switch message {
	case "opened data directory":
		<-l.reported
		<-l.reported
	case "recovering":
		select {
		case l.reported <- struct{}{}:
		default:
		}
	}
}

func TestLongRecoveryLogsItsProgress(t *testing.T) {
	opts := engine.Options{Dir: t.TempDir() + "/data[1]"}
	var text strings.Builder
	for _, logger := range []hclog.Logger{
		hclog.NewNullLogger(), stallingLog{hclog.New(&hclog.LoggerOptions{Output: &text}), make(chan struct{})},
	} {
		opts.Logger = logger
		db, err := openEngine(opts, time.Millisecond)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := db.Bloom("seen").Insert([]byte("alice")); err != nil || db.Close() != nil {
			t.Fatal(err)
		}
	}
	if !regexp.MustCompile(`recovering: percent=[5-9]\d read="[\d.]+ [KM]iB"`).MatchString(text.String()) {
		t.Errorf("got %s", text.String())
	}
}
