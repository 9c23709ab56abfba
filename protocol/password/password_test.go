package password

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestHashSurvivesItsText(t *testing.T) {
	long := strings.Repeat("p", MaxBytes-1)
	h, err := Parse(New(long+"a", 1000).String())
	if err != nil || !h.Matches(long+"a") || h.Matches(long+"b") || h.Matches("") || h == New(long+"a", 1000) {
		t.Errorf("got %v, %v", h, err)
	}
	for _, text := range []string{"hunter2", h.String()[:100], h.String() + "0", strings.Replace(h.String(), ":1000:", ":1:", 1)} {
		if _, err := Parse(text); err == nil || strings.Contains(err.Error(), text) {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

// Python's hashlib.pbkdf2_hmac made this one.
func TestHashesInConfigurationsKeepWorking(t *testing.T) {
	h, err := Parse("pbkdf2-sha256:1000:000102030405060708090a0b0c0d0e0f:4f4679c14a9afebafc9166fb29e2ec9d8ac43fa1a8f0db3eb20940bdde2c4a3c")
	if err != nil || !h.Matches("pässword") {
		t.Errorf("got %v", err)
	}
}

// slowChecker takes a second of the bubble's time for each hash, and counts them.
func slowChecker() (*Checker, *atomic.Int64) {
	c, hashed := NewChecker(), new(atomic.Int64)
	c.workers = make(chan struct{}, 1)
	c.matches = func(h Hash, password string) bool {
		hashed.Add(1)
		time.Sleep(time.Second)
		return h.Matches(password)
	}
	return c, hashed
}

func TestPoolsCostOneHashEach(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, hashed := slowChecker()
		hashes := []Hash{New("right", 1000)}
		for _, pool := range []struct {
			password func(i int) string
			want     error
			hashed   int64
		}{
			{func(int) string { return "stale" }, ErrWrong, 1},
			{func(int) string { return "right" }, nil, 2},
			{func(i int) string { return fmt.Sprint("guess", i) }, ErrWrong, 2},
		} {
			var logins sync.WaitGroup
			for i := range 1000 {
				logins.Go(func() {
					if h, err := c.Check(t.Context(), fmt.Sprint("host", i%7), hashes, []byte(pool.password(i))); !errors.Is(err, pool.want) || (h == hashes[0]) != (err == nil) {
						t.Errorf("%s: got %v", pool.password(i), err)
					}
				})
			}
			if logins.Wait(); hashed.Load() != pool.hashed {
				t.Errorf("%s: %d hashes so far", pool.password(0), hashed.Load())
			}
		}
	})
}

func TestGuessesHoldUpNeitherAnotherLaneNorAKnownPassword(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, _ := slowChecker()
		hashes := []Hash{New("old", 1000), New("new", 1000)}
		logIn := func(lane, password string, within time.Duration) {
			started := time.Now()
			if _, err := c.Check(t.Context(), lane, hashes, []byte(password)); err != nil || time.Since(started) > within {
				t.Errorf("%s: got %v after %v", password, err, time.Since(started))
			}
		}
		logIn("flood", "old", time.Second)
		ctx, stop := context.WithCancel(t.Context())
		var guesses sync.WaitGroup
		for i := range 1000 {
			guesses.Go(func() {
				if _, err := c.Check(ctx, "flood", hashes, fmt.Append(nil, i)); err == nil {
					t.Error("a guess got in")
				}
			})
		}
		synctest.Wait()
		logIn("flood", "old", 0)
		other := "other"
		for c.lane(other) == c.lane("flood") {
			other += "."
		}
		logIn(other, "new", 2*time.Second)
		stop()
		guesses.Wait()
	})
}

func TestAnotherSpellingOfAPasswordCannotLockItOut(t *testing.T) {
	long := strings.Repeat("p", 100)
	sum := sha256.Sum256([]byte(long))
	for password, other := range map[string]string{"secret": "secret\x00", long: string(sum[:])} {
		c, hashes := NewChecker(), []Hash{New(password, 1000)}
		_, _ = c.Check(t.Context(), "", hashes, []byte(other))
		if _, err := c.Check(t.Context(), "", hashes, []byte(password)); err != nil {
			t.Errorf("after %q: %v", other, err)
		}
	}
}
