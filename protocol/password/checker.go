package password

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"hash/maphash"
	"runtime"
	"sync"
)

// ErrWrong is the error of a password that matches no hash.
var ErrWrong = errors.New("wrong password")

// maxWrong bounds the wrong passwords that are remembered.
const maxWrong = 1024

// Checker keeps the cost of hashes from reaching a server's other work. Once a hash
// has met its password, every check against it is quick, and so is a repeat of a
// wrong password. The slow checks get a quarter of the cores.
type Checker struct {
	secret [32]byte
	seed   maphash.Seed
	// A slow check takes its lane and then a worker, so each lane has one check in line.
	lanes   [256]chan struct{}
	workers chan struct{}
	matches func(Hash, string) bool

	// mu guards the maps.
	mu    sync.Mutex
	right map[Hash]digest
	wrong map[attempt]bool
}

// digest stands for a password in this process. Since it depends on a secret, comparing two tells a client nothing.
type digest [sha256.Size]byte

type attempt struct {
	hash   Hash
	digest digest
}

// NewChecker returns one that knows nothing yet.
func NewChecker() *Checker {
	c := &Checker{
		seed: maphash.MakeSeed(), workers: make(chan struct{}, max(1, runtime.GOMAXPROCS(0)/4)), matches: Hash.Matches,
		right: map[Hash]digest{}, wrong: map[attempt]bool{},
	}
	_, _ = rand.Read(c.secret[:]) // It never fails.
	for i := range c.lanes {
		c.lanes[i] = make(chan struct{}, 1)
	}
	return c
}

// Check returns the hash that a password matches, ErrWrong, or the error of ctx.
// Lanes take turns, so a flood of guesses in one holds the others up by one check.
func (c *Checker) Check(ctx context.Context, lane string, hashes []Hash, password []byte) (Hash, error) {
	// As in the hash, the password is the key, so that two which match the same hash, such
	// as with and without a NUL at the end, have the same digest.
	mac := hmac.New(sha256.New, password)
	mac.Write(c.secret[:])
	d := digest(mac.Sum(nil))
	for _, turn := range []chan struct{}{c.lane(lane), c.workers} {
		if found, open := c.recall(hashes, d); len(open) == 0 {
			return verdict(found)
		}
		select {
		case turn <- struct{}{}:
			defer func() { <-turn }()
		case <-ctx.Done():
			return Hash{}, ctx.Err()
		}
	}
	for {
		found, open := c.recall(hashes, d)
		if len(open) == 0 {
			return verdict(found)
		}
		c.learn(attempt{open[0], d}, c.matches(open[0], string(password)))
	}
}

func (c *Checker) lane(name string) chan struct{} {
	return c.lanes[maphash.String(c.seed, name)%uint64(len(c.lanes))]
}

func verdict(found Hash) (Hash, error) {
	if found == (Hash{}) {
		return found, ErrWrong
	}
	return found, nil
}

// recall returns the hash that is known to match, or else those that may.
func (c *Checker) recall(hashes []Hash, d digest) (found Hash, open []Hash) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, h := range hashes {
		switch right, known := c.right[h]; {
		case known && right == d:
			return h, nil
		case !known && !c.wrong[attempt{h, d}]:
			open = append(open, h)
		}
	}
	return Hash{}, open
}

func (c *Checker) learn(a attempt, matches bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if matches {
		c.right[a.hash] = a.digest
		return
	}
	if len(c.wrong) >= maxWrong {
		clear(c.wrong)
	}
	c.wrong[a] = true
}
