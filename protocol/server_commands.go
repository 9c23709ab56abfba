package protocol

import (
	"bytes"
	"errors"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/ffkv/ffkv/engine"
	"github.com/ffkv/ffkv/protocol/resp"
)

var serverCommands = []command{
	{name: "FFKV.CHECKPOINT", summary: "Write a checkpoint, and answer once it is durable", traits: admin | noTransaction, alone: save},
	{name: "SAVE", summary: "The same as FFKV.CHECKPOINT", traits: admin | noTransaction, alone: save},
	{name: "BGSAVE", syntax: "[SCHEDULE]", summary: "Start a checkpoint", traits: admin, alone: saveInBackground},
	{name: "LASTSAVE", summary: "Return when the last checkpoint ended, or the server started", alone: lastSave},
	{
		name: "SHUTDOWN", syntax: "[NOSAVE | SAVE] [NOW] [FORCE]", summary: "Stop the server cleanly",
		traits: admin | noTransaction | needsServer, alone: shutdown,
	},
	{name: "TIME", summary: "Return the server's clock, in seconds and microseconds", alone: serverTime},
	{name: "CONFIG GET", syntax: "pattern [pattern ...]", summary: "Return the settings whose names match", traits: admin, alone: configGet},
}

func save(s *session, _ [][]byte) error { return s.ok(s.server.engine.Checkpoint()) }

func saveInBackground(s *session, args [][]byte) error {
	a := arguments{rest: args}
	if a.more() {
		a.choice("SCHEDULE")
	}
	if a.end() != nil {
		return a.err
	}
	s.out.Simple("Background saving started")
	return s.server.engine.StartCheckpoint()
}

func lastSave(s *session, _ [][]byte) error {
	s.out.Int(s.server.engine.CheckpointStatus().Last.Unix())
	return nil
}

// shutdown has no reply: the connection closes when the server has stopped.
func shutdown(s *session, args [][]byte) error {
	a := arguments{rest: args}
	var given [4]bool
	for a.more() {
		given[a.choice("NOSAVE", "SAVE", "FORCE", "NOW")] = true
	}
	noSave, save, force := given[0], given[1], given[2]
	if save && noSave {
		a.fail(errors.New("syntax error: give either SAVE or NOSAVE"))
	}
	if save && !force && a.err == nil {
		a.fail(s.server.engine.Checkpoint()) // Every stop tries one, but cannot answer that it failed.
	}
	if s.server.opts.OnShutdown == nil {
		a.fail(errors.New("this server cannot be stopped by a client"))
	}
	s.quit, s.shutdown = a.err == nil, a.err == nil
	return a.err
}

func serverTime(s *session, _ [][]byte) error {
	now := time.Now()
	s.out.Command(strconv.FormatInt(now.Unix(), 10), strconv.Itoa(now.Nanosecond()/1000))
	return nil
}

// settings has ffkv's own, and those of Redis that tools ask for.
func (s *Server) settings() map[string]string {
	opts := s.engine.Options()
	all := map[string]string{
		"appendonly":  map[bool]string{false: "no", true: "yes"}[opts.Dir != ""],
		"appendfsync": map[engine.Durability]string{engine.Strict: "always", engine.EverySec: "everysec"}[opts.Durability],
		"databases":   strconv.Itoa(engine.Databases), "dir": opts.Dir, "save": "", "timeout": "0", "cluster-enabled": "no",
		"maxmemory": strconv.FormatUint(opts.MaxMemory, 10), "maxmemory-policy": "noeviction", "notify-keyspace-events": "",
		"maxclients": strconv.Itoa(s.limits.Connections), "proto-max-bulk-len": strconv.Itoa(min(s.limits.RequestBytes, resp.MaxBulkBytes)),
		"slowlog-log-slower-than": strconv.FormatInt(s.opts.SlowTime.Microseconds(), 10), "slowlog-max-len": strconv.Itoa(maxSlowEntries),
		"port": strconv.FormatInt(s.port.Load(), 10),
	}
	maps.Copy(all, s.opts.Settings)
	return all
}

func configGet(s *session, patterns [][]byte) error {
	settings := s.server.settings()
	maps.DeleteFunc(settings, func(name, _ string) bool {
		return !slices.ContainsFunc(patterns, func(pattern []byte) bool { return matches(bytes.ToLower(pattern), []byte(name)) })
	})
	s.out.Map(len(settings))
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		s.out.BulkStrings(name, settings[name])
	}
	return nil
}
