package protocol

import (
	"errors"
	"fmt"

	"github.com/ffkv/ffkv/engine"
	"github.com/ffkv/ffkv/filters"
)

var bloomCommands = append([]command{
	{
		name: "BF.RESERVE", syntax: "key error_rate capacity [EXPANSION n] [NONSCALING] [SEED n] [WINDOW seconds]",
		summary: "Make an empty Bloom filter",
		traits:  lengthy | writes, run: bloomReserve,
	},
	{name: "BF.ADD", syntax: "key item", summary: "Add an item, and say whether it is new", traits: writes, each: bloomAdd},
	{
		name: "BF.MADD", syntax: "key item [item ...]", summary: "Add items, and say for each whether it is new",
		traits: writes, run: asArray(bloomAdd),
	},
	{
		name: "BF.INSERT", syntax: "key [CAPACITY n] [ERROR rate] [EXPANSION n] [NOCREATE] [NONSCALING] [SEED n] [WINDOW seconds] ITEMS item [item ...]",
		summary: "Add items, with options for a filter that has to be made",
		traits:  writes, run: bloomInsert,
	},
	{
		name: "BF.MERGE", syntax: "destination source [source ...]", summary: "Add the items of other filters",
		traits: lengthy | writes, source: 2, run: func(s *session, tx *engine.Tx, args [][]byte) error { return s.ok(tx.BloomMerge(args[0], args[1:])) },
	},
	{name: "BF.CARD", syntax: "key", summary: "Count the adds that were new", run: bloomCard},
	{name: "BF.INFO", syntax: "key [CAPACITY | SIZE | FILTERS | ITEMS | EXPANSION]", summary: "Describe a Bloom filter", run: bloomInfo},
	{name: "BF.DEBUG", syntax: "key", summary: "Show geometry, counters and a digest of the contents", alone: bloomDebug},
}, sharedCommands("BF.", filters.KindBloom)...)

// bloomOptions are those that BF.RESERVE and BF.INSERT share.
type bloomOptions struct {
	filters.BloomParams
	expansionGiven, nonScaling bool
}

func (o *bloomOptions) read(a *arguments, option []byte) {
	switch string(option) {
	case "EXPANSION":
		o.Expansion, o.expansionGiven = a.integer("expansion"), true
	case "NONSCALING":
		o.nonScaling = true
	case "SEED":
		o.Seed = a.seed()
	case "WINDOW":
		if o.Window = a.integer("window"); o.Window < 1 {
			a.fail(errors.New("window must be at least 1 second"))
		}
	default:
		a.unknown()
	}
}

func (o *bloomOptions) settle(a *arguments) error {
	if o.nonScaling {
		if o.expansionGiven && o.Expansion != 0 {
			a.fail(errors.New("a NONSCALING filter cannot have an EXPANSION"))
		}
		o.Expansion = 0
	}
	a.fail(o.Validate())
	return a.err
}

func bloomReserve(s *session, tx *engine.Tx, args [][]byte) error {
	a, o := arguments{rest: args[1:]}, bloomOptions{BloomParams: filters.DefaultBloomParams()}
	o.ErrorRate = a.number("error rate")
	o.Capacity = a.integer("capacity")
	for a.more() {
		o.read(&a, a.option())
	}
	if err := o.settle(&a); err != nil {
		return err
	}
	return s.ok(tx.BloomReserve(args[0], o.BloomParams))
}

func bloomAdd(s *session, tx *engine.Tx, key []byte, items [][]byte) error {
	params := filters.DefaultBloomParams()
	outcomes, err := tx.BloomAdd(key, items, &params)
	s.writeAdded(tx, outcomes)
	return err
}

func bloomInsert(s *session, tx *engine.Tx, args [][]byte) error {
	a, o := arguments{rest: args[1:]}, bloomOptions{BloomParams: filters.DefaultBloomParams()}
	create := &o.BloomParams
	for a.beforeItems() {
		switch option := a.option(); string(option) {
		case "NOCREATE":
			create = nil
		case "CAPACITY":
			o.Capacity = a.integer("capacity")
		case "ERROR":
			o.ErrorRate = a.number("error rate")
		default:
			o.read(&a, option)
		}
	}
	items := a.items()
	if err := o.settle(&a); err != nil {
		return err
	}
	outcomes, err := tx.BloomAdd(args[0], items, create)
	s.out.Array(len(items))
	s.writeAdded(tx, outcomes)
	return err
}

func bloomCard(s *session, tx *engine.Tx, args [][]byte) error {
	items, err := tx.BloomItems(args[0])
	s.out.Uint(items)
	return err
}

func bloomInfo(s *session, tx *engine.Tx, args [][]byte) error {
	info, err := tx.BloomInfo(args[0])
	if err != nil {
		return err
	}
	// Clients fail on a field that Redis does not have.
	fields := []infoField{
		{name: "Capacity", value: info.Capacity},
		{name: "Size", value: info.Bytes},
		{name: "Number of filters", value: uint64(len(info.Layers))},
		{name: "Number of items inserted", value: info.Items},
		{name: "Expansion rate", value: info.Expansion, null: info.Expansion == 0},
	}
	if len(args) == 1 {
		s.writeInfo(fields)
		return nil
	}
	a := arguments{rest: args[1:]}
	i := a.choice("CAPACITY", "SIZE", "FILTERS", "ITEMS", "EXPANSION")
	if s.out.RESP3 {
		s.writeInfo(fields[i : i+1])
	} else {
		s.out.Array(1)
		s.writeInfoValue(fields[i])
	}
	return a.end()
}

func bloomDebug(s *session, args [][]byte) error {
	var info filters.BloomInfo
	digest, err := s.db.Digest(args[0], filters.KindBloom, func(tx *engine.Tx) (err error) {
		info, err = tx.BloomInfo(args[0])
		return err
	})
	s.out.Array(1 + len(info.Layers))
	s.out.BulkString(fmt.Sprintf("size:%d error:%g expansion:%d window:%d seed:%d digest:%x",
		info.Items, info.ErrorRate, info.Expansion, info.Window, info.Seed, digest))
	for _, l := range info.Layers {
		s.out.BulkString(fmt.Sprintf("bytes:%d bits:%d hashes:%d lines:%d capacity:%d size:%d",
			l.Bytes, 8*l.Bytes, l.Hashes, l.Lines, l.Capacity, l.Items))
	}
	return err
}
