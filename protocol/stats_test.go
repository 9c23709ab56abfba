package protocol

import (
	"regexp"
	"strings"
	"testing"

	"github.com/ffkv/ffkv/engine"
)

func TestStatsHasTheSameFieldsInBothProtocols(t *testing.T) {
	s := newTestSession(t, engine.Options{})
	s.say("BF.RESERVE b 0.000001 2 NONSCALING WINDOW 3600 SEED 18446744073709551615", "CF.RESERVE c 100 FINGERPRINTSIZE 1 EXPANSION 0 SEED 0")
	for _, c := range [][2]string{
		{"BF.STATS b", `\*24 \+error_rate \$5 1e-06 \+estimated_error_rate \$1 0 \+items :0 \+capacity :2 \+fill \$1 0 \+bytes :192 ` +
			`\+bits_per_item \$-1 \+sub_filters :3 \+refused_inserts :0 \+seed \$20 18446744073709551615 \+items_until_limit :2 \+window_seconds :3600`},
		{"BF.MADD b x y z", `\*3 :1 :1 -ERR .*`},
		{"CF.INSERT c ITEMS x y y", `\*3 :1 :1 :1`},
		{"HELLO 3", `%7 .*`},
		{"BF.STATS b", `%12 \+error_rate ,1e-06 .* \+items :2 .* \+bits_per_item ,768 \+sub_filters :3 \+refused_inserts :1 .*`},
		{"CF.STATS c", `%11 \+error_rate ,0.0157 \+estimated_error_rate ,0.000253 \+items :3 \+capacity :100 \+fill ,0.02 .* \+seed \$1 0 \+items_until_limit :98`},
	} {
		if got := s.say(c[0]); !regexp.MustCompile("^" + c[1] + "$").MatchString(got) {
			t.Errorf("%s:\ngot  %s\nwant %s", c[0], got, c[1])
		}
	}
}

func TestOneSeedMakesOneFilterAndNoSeedDoesNot(t *testing.T) {
	for prefix, shape := range map[string]string{"BF.": " 0.01 100", "CF.": " 100"} {
		s := newTestSession(t, engine.Options{})
		debug := func(options string) string {
			s.say("DEL k", prefix+"RESERVE k"+shape+options, prefix+"INSERT k ITEMS a b c")
			return s.say(prefix + "DEBUG k")
		}
		if first := debug(" SEED 5"); !strings.Contains(first, "seed:5 ") || first != debug(" seed 5") {
			t.Errorf("%s: the same seed gave another filter than %s", prefix, first)
		}
		if first := debug(""); first == debug("") {
			t.Errorf("%s: the default seed is not random", prefix)
		}
	}
}

func TestMergeKeepsTheDestinationAndTheSources(t *testing.T) {
	s := newTestSession(t, engine.Options{})
	s.say("BF.INSERT a SEED 1 ITEMS x y", "BF.INSERT b SEED 1 ITEMS y z", "BF.INSERT c SEED 1 ITEMS w")
	got := s.say("BF.MERGE new a b a", "BF.MERGE c new c", "BF.MEXISTS c w x y z other", "BF.CARD c", "BF.MEXISTS a x z", "BF.CARD new")
	if want := "+OK +OK *5 :1 :1 :1 :1 :0 :4 *2 :1 :0 :3"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
