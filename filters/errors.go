package filters

import (
	"errors"
	"fmt"

	"github.com/dustin/go-humanize"
)

// Reasons for refusing an insert, beside a [SizeError].
var (
	ErrNonScaling      = errors.New("non scaling filter is full")
	ErrNoExpansion     = errors.New("it has no free slot, and EXPANSION 0 forbids growth")
	ErrSubFilterLimit  = errors.New("it has reached the limit on sub-filters")
	ErrRateUnreachable = errors.New("a 64-bit hash cannot deliver this error rate for so many items")
	ErrRepeatLimit     = fmt.Errorf("an item can be repeated at most %d times", uint64(maxExtraCopies))
	ErrBucketLimit     = fmt.Errorf("a table can have at most %d buckets", uint64(maxBuckets))
)

func subFilterLimit(n int) error { return fmt.Errorf("%w, which is %d", ErrSubFilterLimit, n) }

// ErrMalformed is wrapped by errors about a header, array or change that no
// filter could have produced.
var ErrMalformed = errors.New("malformed filter data")

func malformed(what string) error { return fmt.Errorf("%w: %s", ErrMalformed, what) }

// SizeError reports that a filter would not fit its size limit.
type SizeError struct {
	Need, Limit uint64
}

func (e *SizeError) Error() string {
	need, limit := humanize.IBytes(e.Need), humanize.IBytes(e.Limit)
	if need == limit {
		need = fmt.Sprintf("%d bytes", e.Need)
	}
	return fmt.Sprintf("filter needs %s, over the %s limit per key (raise max_filter_bytes)", need, limit)
}

// checkSize takes a float so that an absurd request cannot wrap around.
func checkSize(need float64, limit uint64) error {
	limit = min(limit, MaxBytes)
	if need > float64(limit) {
		return &SizeError{Need: uint64(min(need, 1<<63)), Limit: limit}
	}
	return nil
}
