package filters

// Stats says how a filter is doing.
type Stats struct {
	// ErrorRate is the ceiling, and EstimatedRate the false positive rate now.
	ErrorRate, EstimatedRate float64
	// Items counts what the filter holds, a Cuckoo filter's repeats included.
	Items uint64
	// Capacity is how many distinct items the present sub-filters are made for,
	// and Fill the part of it that is taken. With a window, both are of the
	// generation that takes adds, and so is Room.
	Capacity uint64
	Fill     float64
	// Room is about how many more distinct items fit, with all the growth that
	// the limits allow.
	Room       uint64
	Bytes      uint64
	SubFilters int
	// Refused counts the items refused since the filter was made or loaded. It is
	// not stored, because a refusal changes nothing.
	Refused uint64
	Seed    uint64
	// Window is a Bloom filter's, in seconds, or 0.
	Window uint64
}

// nearLimit asks what growth can add only if the room that is there is not enough.
func nearLimit(held, room uint64, growth func(enough uint64) uint64) bool {
	enough := held/9 + 1
	return room < enough && room+growth(enough-room) < enough
}

// Plan is what a filter will be like at its capacity.
type Plan struct {
	Bytes          uint64
	RateAtCapacity float64
}
