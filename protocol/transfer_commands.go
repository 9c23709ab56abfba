package protocol

import (
	"bytes"
	"math"

	"github.com/ffkv/ffkv/engine"
)

const (
	transferTraits = admin | anyKey | noTransaction | needsServer
	// maxReportedName keeps the reply to a page small.
	maxReportedName = 1024
)

var transferCommands = []command{
	{
		name: "FFKV.EXPORT START", syntax: "[DB index] [MATCH pattern]", summary: "Freeze keys for this connection to read, and count them before MATCH",
		traits: transferTraits, alone: startExport,
	},
	{name: "FFKV.EXPORT SIZE", summary: "Estimate the bytes that are left, before compression", traits: transferTraits, alone: exportSize},
	{name: "FFKV.EXPORT NEXT", summary: "Return the next page in binary form, or null after the last", traits: transferTraits, alone: exportPage},
	{
		name: "FFKV.IMPORT START", syntax: "[REPLACE | RESTORE] [DB index]", summary: "Get ready for the pages of an export on this connection",
		traits: transferTraits | writes, alone: startImport,
	},
	{
		name: "FFKV.IMPORT NEXT", syntax: "page", summary: "Take the next page, and report on the keys that it completes",
		traits: transferTraits | writes, alone: importPage,
	},
}

func startExport(s *session, args [][]byte) error {
	a, opts := arguments{rest: args}, engine.ExportOptions{}
	for a.more() {
		if a.choice("DB", "MATCH") == 0 {
			opts.DB = new(int(a.integer("index")))
		} else {
			pattern := bytes.Clone(a.next("pattern"))
			opts.Match = func(name []byte) bool { return matches(pattern, name) }
		}
	}
	if a.err != nil {
		return a.err
	}
	return s.count(s.db.StartExport(opts))
}

func exportSize(s *session, _ [][]byte) error {
	size, err := s.db.ExportSize()
	s.out.Uint(size)
	return err
}

func exportPage(s *session, _ [][]byte) (err error) {
	s.page, err = s.db.ExportPage(s.page[:0])
	s.out.Unchecked = math.MaxInt // A page cannot be asked for again, and exports are few.
	s.optional(s.page, len(s.page) > 0)
	return err
}

func startImport(s *session, args [][]byte) error {
	a, opts := arguments{rest: args}, engine.ImportOptions{}
	for a.more() {
		switch option := string(a.option()); {
		case option == "DB":
			opts.DB = new(int(a.integer("index")))
		case option == "REPLACE" && opts.Mode != engine.Restore:
			opts.Mode = engine.Replace
		case option == "RESTORE" && opts.Mode != engine.Replace:
			opts.Mode = engine.Restore
		default:
			a.unknown()
		}
	}
	if a.err != nil {
		return a.err
	}
	return s.ok(s.db.StartImport(opts))
}

func importPage(s *session, args [][]byte) error {
	report, err := s.db.ImportPage(args[0])
	s.out.Map(4)
	s.out.BulkString("copied")
	s.out.Int(int64(report.Copied))
	s.out.BulkString("identical")
	s.out.Int(int64(report.Identical))
	s.out.BulkString("expired")
	s.out.Int(int64(report.Expired))
	s.out.BulkString("conflicts")
	s.out.Array(len(report.Conflicts))
	for _, key := range report.Conflicts {
		s.out.Array(2)
		s.out.Int(int64(key.DB))
		s.out.BulkString(key.Name[:min(len(key.Name), maxReportedName)])
	}
	return err
}
