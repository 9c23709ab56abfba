package config

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/dustin/go-humanize"
	"github.com/hashicorp/go-hclog"

	"github.com/ffkv/ffkv/engine"
)

const (
	smallestSize = 4 << 10
	largestSize  = 1 << 50
	// smallestMemory is a little more than the process takes with no keys.
	smallestMemory = 8 << 20
)

func sizeText[T int | uint64](size T) string {
	return strings.NewReplacer(" ", "", ".0", "").Replace(humanize.IBytes(uint64(size)))
}

func sizeBetween[T int | uint64](least, most uint64) func(string) (T, error) {
	return func(text string) (T, error) {
		size, err := humanize.ParseBytes(text)
		// The library would read "1,5GiB" as 15 GiB.
		if err != nil || strings.Contains(text, ",") || size < least || size > min(most, math.MaxInt) {
			return 0, fmt.Errorf("want a size like 64MiB, from %s to %s", humanize.IBytes(least), humanize.IBytes(most))
		}
		return T(size), nil
	}
}

// availableMemory is the machine's, or the container's if that is less. It is 0 if unknown.
func availableMemory() uint64 {
	size, _ := memlimit.FromSystem() // An error leaves 0.
	if container, err := memlimit.FromCgroup(); err == nil {
		return min(cmp.Or(size, container), container)
	}
	return size
}

func parseMemory(text string) (uint64, error) {
	digits, isShare := strings.CutSuffix(text, "%")
	if percent, err := strconv.ParseUint(digits, 10, 8); isShare && err == nil && percent >= 1 && percent <= 100 {
		return availableMemory() / 100 * percent, nil
	}
	size, err := sizeBetween[uint64](smallestMemory, largestSize)(text)
	if err != nil {
		return 0, fmt.Errorf("%w, or a share of the memory like 75%%", err)
	}
	return size, nil
}

func parseFloor(text string) (uint64, error) {
	if text == "auto" {
		return 0, nil
	}
	size, err := sizeBetween[uint64](smallestSize, largestSize)(text)
	if err != nil {
		return 0, fmt.Errorf("%w, or auto", err)
	}
	return size, nil
}

func parseCount(text string) (int, error) {
	const most = 999_999_999
	count, err := strconv.Atoi(text)
	if err != nil || count < 1 || count > most {
		return 0, fmt.Errorf("want a whole number from 1 to %d", most)
	}
	return count, nil
}

func parseDurability(text string) (engine.Durability, error) {
	switch text {
	case "strict":
		return engine.Strict, nil
	case "everysec":
		return engine.EverySec, nil
	}
	return 0, errors.New("want strict or everysec")
}

func parseStorage(text string) (engine.Storage, error) {
	for _, storage := range []engine.Storage{engine.Memory, engine.Hybrid} {
		if text == storage.String() {
			return storage, nil
		}
	}
	return 0, errors.New("want memory or hybrid")
}

func intervalText(interval time.Duration) string {
	return strings.Replace(interval.String(), "m0s", "m", 1)
}

func parseInterval(text string) (time.Duration, error) {
	interval, err := time.ParseDuration(text)
	if err != nil || interval <= 0 {
		return 0, errors.New("want a duration like 90s or 5m, above zero")
	}
	return interval, nil
}

func parseLevel(text string) (hclog.Level, error) {
	level := hclog.LevelFromString(text)
	if level == hclog.NoLevel {
		return level, errors.New("want debug, info, warn or error")
	}
	return level, nil
}

func parseLogFormat(text string) (isJSON bool, err error) {
	if text != "text" && text != "json" {
		return false, errors.New("want text or json")
	}
	return text == "json", nil
}
