package protocol

import (
	"errors"
	"fmt"
	"strings"

	"github.com/ffkv/ffkv/engine"
	"github.com/ffkv/ffkv/engine/memory"
	"github.com/ffkv/ffkv/filters"
	"github.com/ffkv/ffkv/protocol/resp"
)

const cuckooInsertSyntax = "key [CAPACITY n] [NOCREATE] ITEMS item [item ...]"

var cuckooCommands = append([]command{
	{
		name: "CF.RESERVE", syntax: "key capacity [BUCKETSIZE n] [MAXITERATIONS n] [EXPANSION n] [ERROR rate | FINGERPRINTSIZE bytes] [SEED n]",
		summary: "Make an empty Cuckoo filter",
		traits:  lengthy | writes, run: cuckooReserve,
	},
	{name: "CF.ADD", syntax: "key item", summary: "Add one more copy of an item", traits: writes, each: cuckooAdd(false)},
	{name: "CF.ADDNX", syntax: "key item", summary: "Add an item unless it may be present", traits: writes, each: cuckooAdd(true)},
	{name: "CF.INSERT", syntax: cuckooInsertSyntax, summary: "Add one more copy of each item", traits: writes, run: cuckooInsert(false)},
	{name: "CF.INSERTNX", syntax: cuckooInsertSyntax, summary: "Add each item unless it may be present", traits: writes, run: cuckooInsert(true)},
	{name: "CF.COUNT", syntax: "key item", summary: "Count an item's copies, never too low", each: cuckooCount},
	{name: "CF.DEL", syntax: "key item", summary: "Remove one copy of an item that was added", traits: removes, each: cuckooDelete},
	{
		name: "CF.COMPACT", syntax: "key", summary: "Give back the tables that deletes have freed",
		traits: removes, alone: func(s *session, args [][]byte) error { return s.ok(s.db.CuckooCompact(args[0])) },
	},
	{name: "CF.INFO", syntax: "key", summary: "Describe a Cuckoo filter", run: cuckooInfo},
	{name: "CF.DEBUG", syntax: "key", summary: "Show geometry, counters and a digest of the contents", alone: cuckooDebug},
}, sharedCommands("CF.", filters.KindCuckoo)...)

func cuckooReserve(s *session, tx *engine.Tx, args [][]byte) error {
	a, p := arguments{rest: args[1:]}, filters.DefaultCuckooParams()
	p.Capacity = a.integer("capacity")
	var rateGiven bool
	for a.more() {
		switch string(a.option()) {
		case "BUCKETSIZE":
			p.BucketSize = a.integer("bucket size")
		case "MAXITERATIONS":
			p.MaxIterations = a.integer("max iterations")
		case "EXPANSION":
			p.Expansion = a.integer("expansion")
		case "ERROR":
			p.ErrorRate, rateGiven = a.number("error rate"), true
		case "FINGERPRINTSIZE":
			p.FingerprintBytes = a.atLeast(1, "fingerprint size")
		case "SEED":
			p.Seed = a.seed()
		default:
			a.unknown()
		}
	}
	if rateGiven && p.FingerprintBytes != 0 {
		a.fail(errors.New("give either ERROR or FINGERPRINTSIZE, since each sets the other"))
	}
	if a.fail(p.Validate()); a.err != nil {
		return a.err
	}
	return s.ok(tx.CuckooReserve(args[0], p))
}

func cuckooAdd(ifAbsent bool) itemsHandler {
	return func(s *session, tx *engine.Tx, key []byte, items [][]byte) error {
		params := filters.DefaultCuckooParams()
		outcomes, err := tx.CuckooAdd(key, items, ifAbsent, &params)
		s.writeAdded(tx, outcomes)
		return err
	}
}

func cuckooInsert(ifAbsent bool) handler {
	return func(s *session, tx *engine.Tx, args [][]byte) error {
		a, p := arguments{rest: args[1:]}, filters.DefaultCuckooParams()
		create := &p
		for a.beforeItems() {
			switch string(a.option()) {
			case "NOCREATE":
				create = nil
			case "CAPACITY":
				p.Capacity = a.integer("capacity")
			default:
				a.unknown()
			}
		}
		items := a.items()
		if a.fail(p.Validate()); a.err != nil {
			return a.err
		}
		outcomes, err := tx.CuckooAdd(args[0], items, ifAbsent, create)
		s.out.Array(len(items))
		// As in Redis, a full filter answers -1, or false where the answers are booleans.
		answers, refused := &resp.Digits, []byte(":-1\r\n")
		if s.out.RESP3 && !ifAbsent {
			answers = s.out.Booleans()
			refused = answers[0][:]
		}
		if errors.Is(tx.Refusal(), memory.ErrExhausted) {
			refused = refusalReply(tx.Refusal(), len(items))
		}
		s.writeOutcomes(outcomes, answers, refused)
		return err
	}
}

func cuckooCount(s *session, tx *engine.Tx, key []byte, items [][]byte) error {
	counts, err := tx.CuckooCount(key, items)
	for _, count := range counts {
		s.out.Uint(count)
	}
	return err
}

func cuckooDelete(s *session, tx *engine.Tx, key []byte, items [][]byte) error {
	outcomes, err := tx.CuckooDelete(key, items)
	s.writeOutcomes(outcomes, s.out.Booleans(), nil)
	return err
}

func cuckooInfo(s *session, tx *engine.Tx, args [][]byte) error {
	info, err := tx.CuckooInfo(args[0])
	if err != nil {
		return err
	}
	// Clients fail on a field that Redis does not have.
	s.writeInfo([]infoField{
		{name: "Size", value: info.Bytes},
		{name: "Number of buckets", value: info.Tables[0].Buckets},
		{name: "Number of filters", value: uint64(len(info.Tables))},
		{name: "Number of items inserted", value: info.Items},
		{name: "Number of items deleted", value: info.Deleted},
		{name: "Bucket size", value: info.BucketSize},
		{name: "Expansion rate", value: info.Expansion},
		{name: "Max iterations", value: info.MaxIterations},
	})
	return nil
}

func cuckooDebug(s *session, args [][]byte) error {
	var info filters.CuckooInfo
	digest, err := s.db.Digest(args[0], filters.KindCuckoo, func(tx *engine.Tx) (err error) {
		info, err = tx.CuckooInfo(args[0])
		return err
	})
	if err != nil {
		return err
	}
	tables := make([]string, len(info.Tables))
	for i, t := range info.Tables {
		tables[i] = fmt.Sprintf("%d/%d/%d", t.Buckets, t.FingerprintBits, t.Items)
	}
	s.out.BulkString(fmt.Sprintf(
		"bktsize:%d buckets:%d items:%d deletes:%d filters:%d max_iterations:%d expansion:%d error:%g seed:%d tables:%s digest:%x",
		info.BucketSize, info.Tables[0].Buckets, info.Items, info.Deleted, len(info.Tables), info.MaxIterations,
		info.Expansion, info.ErrorRate, info.Seed, strings.Join(tables, ","), digest))
	return nil
}
