// Package config holds the daemon's settings. Each is declared once, as a
// flag; a configuration file sets the same ones, with underscores for dashes.
package config

import (
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/hashicorp/go-hclog"
	"github.com/spf13/pflag"

	"github.com/ffkv/ffkv/engine"
	"github.com/ffkv/ffkv/filters"
	"github.com/ffkv/ffkv/protocol"
)

// Config is everything that can be set.
type Config struct {
	Bind     string
	LogLevel hclog.Level
	Engine   engine.Options
}

// setting is a flag that parses and checks its text in one place.
type setting[T comparable] struct {
	value      *T
	text, kind string
	parse      func(string) (T, error)
}

func (s *setting[T]) String() string { return s.text }
func (s *setting[T]) Type() string   { return s.kind }

func (s *setting[T]) Set(text string) error {
	value, err := s.parse(text)
	if err == nil {
		*s.value, s.text = value, text
	}
	return err
}

func declare[T comparable](flags *pflag.FlagSet, value *T, name, kind, initial, usage string, parse func(string) (T, error)) {
	*value, _ = parse(initial) // The example file's test checks each default.
	flags.Var(&setting[T]{value, initial, kind, parse}, name, usage)
}

// Flags sets every default, and returns the flags that change them.
func (c *Config) Flags() *pflag.FlagSet {
	flags, e := pflag.NewFlagSet("settings", pflag.ContinueOnError), &c.Engine
	flags.SortFlags = false
	declare(flags, &c.Bind, "bind", "HOST:PORT", net.JoinHostPort(protocol.DefaultHost, protocol.DefaultPort),
		"address to listen on", parseAddress)
	flags.StringVar(&e.Dir, "data-dir", "", "`DIR` to keep the data in; without one, nothing is stored")
	declare(flags, &e.Durability, "durability", "MODE", "strict",
		"strict: a reply survives power loss; everysec: it survives kill -9", parseDurability)
	declare(flags, &e.MaxFilterBytes, "max-filter-bytes", "SIZE", sizeText(engine.DefaultMaxFilterBytes),
		"most memory for one filter", parseSize)
	declare(flags, &e.CheckpointWALBytes, "checkpoint-wal-bytes", "SIZE", sizeText(engine.DefaultCheckpointWALBytes),
		"log growth that starts a checkpoint", parseSize)
	declare(flags, &e.CheckpointInterval, "checkpoint-interval", "DURATION", engine.DefaultCheckpointInterval.String(),
		"time between checkpoints, if anything changed", parseInterval)
	declare(flags, &c.LogLevel, "log-level", "LEVEL", "info", "debug, info, warn or error", parseLevel)
	return flags
}

// Settings returns the text of each setting, by the name of its flag.
func Settings(flags *pflag.FlagSet) map[string]string {
	all := map[string]string{}
	flags.VisitAll(func(f *pflag.Flag) { all[f.Name] = f.Value.String() })
	return all
}

func sizeText(size uint64) string { return strings.ReplaceAll(humanize.IBytes(size), " ", "") }

func parseAddress(text string) (string, error) {
	if _, _, err := net.SplitHostPort(text); err != nil {
		return "", errors.New("want an address like 127.0.0.1:6382")
	}
	return text, nil
}

func parseDurability(text string) (engine.Durability, error) {
	switch text {
	case "strict":
		return engine.Strict, nil
	case "everysec":
		return engine.EverySec, nil
	}
	return 0, errors.New("want strict or everysec")
}

func parseSize(text string) (uint64, error) {
	const least = 4 << 10
	size, err := humanize.ParseBytes(text)
	// The library would read "1,5GiB" as 15 GiB.
	if err != nil || strings.Contains(text, ",") || size < least || size > filters.MaxBytes {
		return 0, fmt.Errorf("want a size like 64MiB, from %s to %s", humanize.IBytes(least), humanize.IBytes(filters.MaxBytes))
	}
	return size, nil
}

func parseInterval(text string) (time.Duration, error) {
	interval, err := time.ParseDuration(text)
	if err != nil || interval <= 0 {
		return 0, errors.New("want a duration like 90s or 5m")
	}
	return interval, nil
}

func parseLevel(text string) (hclog.Level, error) {
	level := hclog.LevelFromString(text)
	if level == hclog.NoLevel {
		return level, errors.New("want debug, info, warn or error")
	}
	return level, nil
}
