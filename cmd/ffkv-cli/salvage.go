package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ffkv/ffkv/engine"
)

var salvageVerb = verb{
	name: "salvage", args: "DIR", summary: "Build a new data directory from what is sound in a damaged one",
	details: `It keeps the keys that are whole in the checkpoint, and the log up to its first
damage, and lists what was lost. DIR is not changed. A filter that has lost writes
answers "absent" for their items, so prefer a backup that is newer.`,
	example: "salvage data --data-dir salvaged",
	shared:  restoreFlags, tidies: true, declare: plain(salvage),
}

// salvageReport is an [engine.Loss], and the keys that were kept.
type salvageReport struct {
	Keys            int           `json:"keys"`
	Damage          []userText    `json:"damage,omitzero"`
	Missing         []keyName     `json:"missing_keys,omitzero"`
	Hidden          []hiddenShare `json:"missing_with_their_names,omitzero"`
	Unplaced        bool          `json:"checkpoint_position_is_lost"`
	UnreadableBytes uint64        `json:"unreadable_log_bytes"`
	Suspect         []keyName     `json:"suspect_keys,omitzero"`
	EndIsMissing    bool          `json:"log_end_is_missing"`
	TornBytes       int64         `json:"unsynced_log_bytes"`
	Stranded        int           `json:"dropped_records"`
	Stale           []keyName     `json:"stale_keys,omitzero"`
	Flushed         []int         `json:"dropped_flushes,omitzero"`
}

type hiddenShare struct {
	DB    int     `json:"database"`
	Share float64 `json:"share"`
}

func newSalvageReport(loss *engine.Loss) salvageReport {
	r := salvageReport{
		Missing: keyNames(loss.Missing), EndIsMissing: loss.Log.EndIsMissing, TornBytes: loss.TornBytes,
		Stranded: loss.Stranded, Stale: keyNames(loss.Stale), Suspect: keyNames(loss.Suspect), Flushed: loss.Flushed,
		Unplaced: loss.Unplaced,
	}
	for _, damage := range loss.Damage {
		r.Damage = append(r.Damage, userText(damage.Error()))
	}
	for db, share := range loss.HiddenShare {
		if share > 0 {
			r.Hidden = append(r.Hidden, hiddenShare{db, share})
		}
	}
	for _, gap := range loss.Log.Gaps {
		r.UnreadableBytes += uint64(gap.To - gap.From)
	}
	return r
}

func keyNames(keys []engine.KeyName) (names []keyName) {
	for _, key := range keys {
		names = append(names, keyName{key.DB, userText(key.Name)})
	}
	return names
}

func (r salvageReport) String() string {
	var found, lost []string
	for _, damage := range r.Damage {
		found = append(found, "damage: "+oneLine(string(damage)))
	}
	note := func(happened bool, text string) {
		if happened {
			lost = append(lost, "lost: "+text)
		}
	}
	for _, key := range r.Missing {
		note(true, "the whole key "+key.String())
	}
	for _, hidden := range r.Hidden {
		note(true, fmt.Sprintf("about %.3g%% of any keys in database %d, with their names", 100*hidden.Share, hidden.DB))
	}
	note(r.Unplaced, "the checkpoint's position, so it may be an old one, and any key may be missing or lack changes")
	note(r.UnreadableBytes > 0, counted(r.UnreadableBytes, "byte")+" of the log, which may have changed any key")
	for _, key := range r.Suspect {
		note(true, "changes to "+key.String()+", to judge by those bytes")
	}
	note(r.EndIsMissing, "whatever followed the readable part of the log, which may have changed any key")
	note(r.TornBytes > 0, counted(r.TornBytes, "byte")+" at the log's end that are not known to have been synced")
	note(r.Stranded > 0, counted(r.Stranded, "sound record")+" beyond the damage")
	for _, db := range r.Flushed {
		note(true, fmt.Sprintf("a flush of database %d", db))
	}
	for _, key := range r.Stale {
		note(true, "changes to "+key.String())
	}
	if lost == nil {
		lost = []string{"nothing was lost"}
	}
	return strings.Join(slices.Concat(found, lost, []string{"kept " + counted(r.Keys, "key")}), "\n")
}

func salvage(ctx context.Context, o *options, args []string) error {
	if !slices.ContainsFunc(placeFlags, o.flags.Changed) {
		return usageError(errors.New("salvage needs --data-dir NEW, or a server that has no keys"), "salvage")
	}
	if err := o.checkUnused(); err != nil {
		return err
	}
	if isWithin(o.dir, args[0]) {
		return fmt.Errorf("%s is inside %s, which must stay as it is", o.dir, args[0])
	}
	damaged := target{dir: args[0], local: o.local}
	opts, bar := damaged.watchedOptions()
	db, loss, err := engine.Salvage(opts)
	bar.end()
	c, err := damaged.serve(ctx, db, err)
	if err != nil {
		return err
	}
	defer c.close()
	x, err := c.exportKeys("salvaging")
	if err != nil {
		return err
	}
	defer x.bar.end()
	report := newSalvageReport(loss)
	if x.keys == 0 && loss.Damage != nil {
		o.report(report)
		return refusal{errors.New(`no key could be salvaged, so nothing was made that would answer "absent"; restore a backup`)}
	}
	restored, err := o.restoreFrom(ctx, x.next)
	if report.Keys = restored.Keys; err == nil {
		o.report(report)
	}
	return err
}

func isWithin(path, dir string) bool {
	inner, _ := filepath.Abs(path) // Without a working directory, opening them fails too.
	outer, _ := filepath.Abs(dir)
	return path != "" && strings.HasPrefix(inner, outer+string(filepath.Separator))
}
