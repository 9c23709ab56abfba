// Package config holds the daemon's settings. Each is declared once, as a
// flag; a configuration file sets the same ones, with underscores for dashes.
package config

import (
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/spf13/pflag"

	"github.com/ffkv/ffkv/engine"
	"github.com/ffkv/ffkv/filters"
	"github.com/ffkv/ffkv/protocol"
)

// Config is everything that can be set.
type Config struct {
	Network
	LogLevel hclog.Level
	LogJSON  bool
	SlowTime time.Duration
	Engine   engine.Options
	Limits   protocol.Limits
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
	flags.StringVar(&e.Dir, "data-dir", "", "`DIR` to keep the data in; without one, nothing is stored")
	declare(flags, &e.Durability, "durability", "MODE", "strict",
		"strict: a reply survives power loss; everysec: it survives kill -9", parseDurability)
	declare(flags, &e.Storage, "storage", "MODE", engine.Memory.String(),
		"memory: every key is in RAM; hybrid: strings, hashes and sets are on disk, behind a cache", parseStorage)
	declare(flags, &e.CacheBytes, "cache-bytes", "SIZE", sizeText(engine.DefaultCacheBytes),
		"size of that cache", sizeBetween[uint64](smallestSize, filters.MaxBytes))
	declare(flags, &e.CheckpointWALBytes, "checkpoint-wal-bytes", "SIZE", sizeText(engine.DefaultCheckpointWALBytes),
		"log growth that starts a checkpoint", sizeBetween[uint64](smallestSize, filters.MaxBytes))
	declare(flags, &e.CheckpointInterval, "checkpoint-interval", "DURATION", intervalText(engine.DefaultCheckpointInterval),
		"time between checkpoints, if anything changed", parseInterval)
	declare(flags, &c.LogLevel, "log-level", "LEVEL", "info", "debug, info, warn or error", parseLevel)
	declare(flags, &c.LogJSON, "log-format", "FORMAT", "text", "text, or json for an object a line", parseLogFormat)
	declare(flags, &c.SlowTime, "slowlog-threshold", "DURATION", intervalText(protocol.DefaultSlowTime), "time that puts a command into SLOWLOG", parseInterval)
	c.declare(flags)
	c.declareLimits(flags)
	return flags
}

func (c *Config) declareLimits(flags *pflag.FlagSet) {
	e, l, usual := &c.Engine, &c.Limits, protocol.Limits{}.WithDefaults()
	size := func(value *int, name string, initial int, usage string) {
		declare(flags, value, name, "SIZE", sizeText(initial), usage, sizeBetween[int](smallestSize, largestSize))
	}
	count := func(value *int, name string, initial int, usage string) {
		declare(flags, value, name, "N", strconv.Itoa(initial), usage, parseCount)
	}
	declare(flags, &e.MaxMemory, "max-memory", "SIZE", "75%", "most memory in all, or its share of the machine's or the container's", parseMemory)
	declare(flags, &e.MaxFilterBytes, "max-filter-bytes", "SIZE", sizeText(engine.DefaultMaxFilterBytes),
		"most memory for one filter", sizeBetween[uint64](smallestSize, filters.MaxBytes))
	declare(flags, &e.MinFreeDisk, "min-free-disk", "SIZE", "auto", "free space below which no data is added", parseFloor)
	count(&l.Connections, "max-connections", usual.Connections, "most open connections")
	size(&l.RequestBytes, "max-request-bytes", usual.RequestBytes, "most bytes in one request")
	count(&l.Arguments, "max-arguments", usual.Arguments, "most words in one request")
	size(&l.ReplyBytes, "max-reply-bytes", usual.ReplyBytes, "most bytes in one reply")
	size(&l.UnreadReplyBytes, "max-unread-reply-bytes", usual.UnreadReplyBytes, "unread replies beyond which a client's commands wait")
	size(&l.WaitingRequestBytes, "max-waiting-request-bytes", usual.WaitingRequestBytes, "most requests that are read ahead meanwhile")
	size(&l.TransactionBytes, "max-transaction-bytes", usual.TransactionBytes, "most bytes queued for one EXEC")
	count(&l.TrackedKeys, "max-tracked-keys", usual.TrackedKeys, "most keys tracked for client-side caches")
	count(&e.MaxTransfers, "max-transfers", engine.DefaultMaxTransfers, "most open dumps, and most open loads")
	count(&e.MaxExports, "max-exports", engine.DefaultMaxExports, "most backups and migrations out, and most in")
	declare(flags, &e.TransferTimeout, "transfer-timeout", "DURATION", intervalText(engine.DefaultTransferTimeout),
		"idle time that ends a dump, a load, a backup or a migration", parseInterval)
	declare(flags, &l.StallTimeout, "stall-timeout", "DURATION", intervalText(usual.StallTimeout),
		"time that ends a connection with half a request, too many unread replies, or no login", parseInterval)
}

// Settings returns the text of each setting, by the name of its flag. It leaves out those of TLS, which a reload changes.
func Settings(flags *pflag.FlagSet) map[string]string {
	all := map[string]string{}
	flags.VisitAll(func(f *pflag.Flag) {
		if !strings.HasPrefix(f.Name, "tls-") {
			all[f.Name] = f.Value.String()
		}
	})
	return all
}
