package main

import "strconv"

// filter is the commands of one filter type.
type filter struct {
	name, prefix string
	// minCapacity is the least that RESERVE takes.
	minCapacity int
}

var (
	bloom       = filter{"Bloom", "BF.", 1}
	cuckoo      = filter{"Cuckoo", "CF.", 4}
	filterTypes = []filter{bloom, cuckoo}
)

// reserve is the arguments of RESERVE after the key. A rate of 0 is the default.
func (f filter) reserve(rate float64, capacity int, options ...string) []string {
	args := []string{strconv.Itoa(capacity)}
	switch text := strconv.FormatFloat(rate, 'g', -1, 64); {
	case f == bloom && rate == 0:
		args = []string{"0.01", args[0]}
	case f == bloom:
		args = []string{text, args[0]}
	case rate != 0:
		args = append(args, "ERROR", text)
	}
	return append(args, options...)
}

// The commands below lack only their items.

func (f filter) lookupMany(key string) []string { return []string{f.prefix + "MEXISTS", key} }

func (f filter) addMany(key string) []string {
	if f == bloom {
		return []string{"BF.MADD", key}
	}
	return []string{"CF.INSERT", key, "ITEMS"}
}
