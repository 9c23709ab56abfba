package engine

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
)

const (
	simFamilies = 4
	simNames    = 3
)

var simDatabases = [2]int{0, Databases - 1}

// keyState tells one value from every other. It is zero for a missing key.
type keyState struct {
	kind     Kind
	deadline Time
	digest   uint64
}

// family is a few names, in two databases, that are always changed as one unit.
type family int

type familyState [simNames * len(simDatabases)]keyState

func (f family) names() [][]byte { return numbered(fmt.Sprint("family", f), simNames) }

func (f family) key(i int) (db int, name []byte) {
	return simDatabases[i/simNames], f.names()[i%simNames]
}

// read heeds no deadline. It needs the names with Freeze.
func (f family) read(tx *Tx) (state familyState) {
	var at spot
	for i := 0; i < len(state) && !tx.engine.Restoring(); i++ {
		db, name := f.key(i)
		if tx.lookUp(&at, db, name); at.o != nil {
			value := at.o.image(tx.shelf(&at)).value
			defer value.release()
			state[i] = keyState{at.o.kind, at.o.deadline, value.digest()}
		}
	}
	return state
}

func (s familyState) at(now Time) familyState {
	for i, k := range s {
		if k.deadline != Never && k.deadline <= now {
			s[i] = keyState{}
		}
	}
	return s
}

// version is a family as memory held it after a unit.
type version struct {
	state familyState
	era   int // how many units so far have changed all families at once
}

type burial struct {
	family family
	key    int
	state  keyState
}

// promises is what callers have been told, as places in each family's history.
type promises struct {
	shown, synced [simFamilies]int
	buried        []burial // keys that were seen to have expired
}

// ledger is all that an engine has held since it was opened. It owes nothing to the log or the store.
type ledger struct {
	mu      sync.Mutex
	history [simFamilies][]version
	era     int
	promises
}

func (l *ledger) with(fn func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	fn()
}

func (l *ledger) latest() (places [simFamilies]int) {
	for f, history := range &l.history {
		places[f] = len(history) - 1
	}
	return places
}

// expectation is what a restart has to show.
type expectation struct {
	ledger *ledger
	promises
	now       Time
	lostPower bool
}

// check wants each family as it was after some unit, none of them older than was promised.
func (x expectation) check(got [simFamilies]familyState) error {
	x.ledger.mu.Lock()
	defer x.ledger.mu.Unlock()
	for _, b := range x.buried {
		if got[b.family][b.key] == b.state {
			return fmt.Errorf("key %d of family %d was seen to have expired, and is back", b.key, b.family)
		}
	}
	inEra := map[int]int{}
	for f, history := range &x.ledger.history {
		oldest := x.shown[f]
		if x.lostPower {
			oldest = x.synced[f]
		}
		matches := func(v version) bool { return v.state.at(x.now) == got[f].at(x.now) }
		if older := slices.IndexFunc(history, matches); older < 0 {
			return fmt.Errorf("family %d is %v, which it never was", f, got[f])
		} else if !slices.ContainsFunc(history[oldest:], matches) {
			return fmt.Errorf("lost a write: family %d is at version %d, but a reply showed %d", f, older, oldest)
		}
		// Older versions count too: a reply may show an era that began with a flush of nothing, which has no record to wait for.
		var eras []int
		for _, v := range history {
			if matches(v) && !slices.Contains(eras, v.era) {
				eras, inEra[v.era] = append(eras, v.era), inEra[v.era]+1
			}
		}
	}
	for _, families := range inEra {
		if families == simFamilies {
			return nil
		}
	}
	return errors.New("half of a flush or a restore is there")
}

func TestLedgerNoticesHalfOfAFlush(t *testing.T) {
	full, x := familyState{{kind: String}}, expectation{ledger: new(ledger)}
	for f := range x.ledger.history {
		x.ledger.history[f] = []version{{state: full}, {era: 1}}
	}
	if x.check([simFamilies]familyState{full, full, full, full}) != nil || x.check([simFamilies]familyState{full}) == nil {
		t.Error("it took a whole state for a half, or a half for a whole")
	}
}
