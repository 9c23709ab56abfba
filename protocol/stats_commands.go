package protocol

import (
	"strconv"

	"github.com/ffkv/ffkv/engine"
	"github.com/ffkv/ffkv/filters"
)

func statsCommand(prefix string, kind filters.Kind) command {
	return command{
		name: prefix + "STATS", syntax: "key", summary: "Report the error rate now, the fill, and the room that is left",
		run: func(s *session, tx *engine.Tx, args [][]byte) error {
			stats, err := tx.Stats(args[0], kind)
			s.writeStats(stats, kind)
			return err
		},
	}
}

func (s *session) writeStats(stats filters.Stats, kind filters.Kind) {
	fields := []infoField{
		{name: "error_rate", real: &stats.ErrorRate},
		{name: "estimated_error_rate", real: new(fourDigits(stats.EstimatedRate))},
		{name: "items", value: stats.Items},
		{name: "capacity", value: stats.Capacity},
		{name: "fill", real: new(fourDigits(stats.Fill))},
		{name: "bytes", value: stats.Bytes},
		{name: "bits_per_item", real: new(fourDigits(8 * float64(stats.Bytes) / float64(stats.Items))), null: stats.Items == 0},
		{name: "sub_filters", value: uint64(stats.SubFilters)},
		{name: "refused_inserts", value: stats.Refused},
		// As text, because a RESP integer is signed, and some clients round it to 53 bits.
		{name: "seed", text: strconv.FormatUint(stats.Seed, 10)},
		{name: "items_until_limit", value: stats.Room},
	}
	if kind == filters.KindBloom {
		fields = append(fields, infoField{name: "window_seconds", value: stats.Window, null: stats.Window == 0})
	}
	s.writeInfo(fields)
}

// fourDigits drops the digits of an estimate that say nothing.
func fourDigits(x float64) float64 {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(x, 'g', 4, 64), 64) // It reads whatever FormatFloat writes.
	return rounded
}
