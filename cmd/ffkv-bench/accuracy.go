package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"strconv"
	"sync"

	"github.com/spf13/pflag"
	"golang.org/x/sync/errgroup"
)

const (
	// enoughHits measures a rate to about 2%.
	enoughHits = 2500
	// tellingHits measure it to 5%, so that a miss of estimateTolerance would show.
	tellingHits       = 400
	estimateTolerance = 0.2
	// presentChecks is how many added items a measurement looks up again.
	presentChecks = 2_000_000
)

// accuracyRun compares false positives with the ceiling and with the STATS estimate.
type accuracyRun struct {
	words, rows string
	quick       bool
}

func (r *accuracyRun) declare(flags *pflag.FlagSet) {
	flags.StringVar(&r.words, "words", "/usr/share/dict/words", "`FILE` of dictionary words")
	flags.StringVar(&r.rows, "rows", "", "run only the filters whose first five columns match `REGEXP`")
	flags.BoolVar(&r.quick, "quick", false, "try only small filters, with few probes")
}

// reading is one measurement of a trial's filter.
type reading struct {
	trial
	sample
	held                        int
	estimate, subFilters, bytes float64
}

// slack is how far a count may be from its mean by chance, in one measurement of a million.
func slack(mean float64) float64 { return 5*math.Sqrt(mean) + 4 }

func (s sample) exceeds(rate float64) bool {
	ceiling := rate * float64(s.probes)
	return float64(s.hits) > ceiling+slack(ceiling)
}

// fault says what is wrong with a reading, if anything is.
func (r reading) fault() string {
	hits, expected := float64(r.hits), r.estimate*float64(r.probes)
	switch {
	case r.exceeds(r.trial.rate), r.estimate > r.trial.rate:
		return "over the ceiling"
	case math.Abs(hits-expected) > max(estimateTolerance*hits, slack(expected)):
		return "the estimate is off"
	case r.held < r.capacity:
		return "refused below capacity"
	}
	return ""
}

func (r reading) String() string {
	return fmt.Sprintf("| %s | %d | %.0f | %.0f | %d / %d | %.3g | %.3g | %s |", r.trial, r.held, r.subFilters, r.bytes,
		r.hits, r.probes, r.sample.rate(), r.estimate, cmp.Or(r.fault(), "ok"))
}

// numberedTrial uses its place in the whole run as its key and seed, so that
// --rows repeats the same filter.
type numberedTrial struct {
	trial
	number int
}

func (r *accuracyRun) trials() ([]numberedTrial, error) {
	words, err := readWords(r.words)
	if err != nil {
		return nil, err
	}
	kinds := []itemKind{numbers, uuids, urls, words}
	trials := quickScale.trials(kinds)
	if !r.quick {
		trials = append(deepTrials(), fullScale.trials(kinds)...)
	}
	numbered := make([]numberedTrial, len(trials))
	for i, t := range trials {
		numbered[i] = numberedTrial{t, i}
	}
	return selectRows(numbered, r.rows)
}

func (r *accuracyRun) run(ctx context.Context, o options) (err error) {
	trials, err := r.trials()
	if err != nil {
		return err
	}
	server, err := ffkvProduct(o.ffkv).start(ctx, o.dir, volatile, false)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, server.stop()) }()
	fmt.Println("| filter | ceiling | capacity | expansion | kind | items | sub-filters | bytes | false positives | measured | estimate | verdict |")
	fmt.Println("|---|--:|--:|--:|---|--:|--:|--:|--:|--:|--:|---|")
	var mu sync.Mutex
	var readings []reading
	report := func(r reading) {
		mu.Lock()
		defer mu.Unlock()
		readings = append(readings, r)
		fmt.Println(r)
	}
	workers, ctx := errgroup.WithContext(ctx)
	workers.SetLimit(min(runtime.GOMAXPROCS(0), 8)) // Each may hold hundreds of megabytes.
	for _, t := range trials {
		workers.Go(func() error {
			if ctx.Err() != nil {
				return ctx.Err()
			}
			if err := t.run(server.address, report); err != nil {
				return fmt.Errorf("%s: %w", t, err)
			}
			return nil
		})
	}
	if err := workers.Wait(); err != nil {
		return err
	}
	return summarize(readings)
}

func (t numberedTrial) run(address string, report func(reading)) (err error) {
	seed := strconv.Itoa(t.number)
	s, err := newSubject(address, t.filter, seed, t.kind, t.filter.reserve(t.rate, t.capacity, "EXPANSION", strconv.Itoa(t.expansion), "SEED", seed))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.close()) }()
	for stage, items := range []int{t.capacity, t.items} {
		before := s.added
		if err := s.fill(items); err != nil {
			return err
		}
		if stage > 0 && s.added == before {
			break
		}
		r, err := t.read(s)
		if err != nil {
			return err
		}
		report(r)
	}
	return nil
}

func (t trial) read(s *subject) (r reading, err error) {
	r = reading{trial: t, held: s.added}
	err = s.numbers("STATS", map[string]*float64{"estimated_error_rate": &r.estimate, "sub_filters": &r.subFilters, "bytes": &r.bytes})
	if err != nil {
		return r, err
	}
	most := max(t.visits/int(r.subFilters), subjectBatch)
	r.sample, err = s.probe(t.enough, most)
	return r, errors.Join(err, s.requirePresent(min(most, presentChecks)))
}

func summarize(readings []reading) error {
	fmt.Println("\n| filter | ceiling | measurements | highest estimate / ceiling | false positives | all measured / estimated | measurements with 400 or more | their worst estimate |")
	fmt.Println("|---|--:|--:|--:|--:|--:|--:|--:|")
	faults := 0
	for _, f := range filterTypes {
		for _, rate := range accuracyRates {
			var n, telling, hits int
			var highest, expected, worst float64
			for _, r := range readings {
				if r.filter != f || r.trial.rate != rate {
					continue
				}
				n, hits, expected, highest = n+1, hits+r.hits, expected+r.estimate*float64(r.probes), max(highest, r.estimate/rate)
				if r.hits >= tellingHits {
					telling, worst = telling+1, max(worst, math.Abs(r.estimate/r.sample.rate()-1))
				}
				if r.fault() != "" {
					faults++
				}
			}
			if n > 0 {
				off := "-"
				if telling > 0 {
					off = fmt.Sprintf("%.1f%% off", 100*worst)
				}
				fmt.Printf("| %s | %g | %d | %.3f | %d | %.3f | %d | %s |\n", f.name, rate, n, highest, hits, float64(hits)/expected, telling, off)
			}
		}
	}
	if faults > 0 {
		return fmt.Errorf("%d of %d measurements have a fault", faults, len(readings))
	}
	return nil
}
