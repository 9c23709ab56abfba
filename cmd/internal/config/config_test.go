package config

import (
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/ffkv/ffkv/engine"
	"github.com/ffkv/ffkv/protocol"
	"github.com/ffkv/ffkv/protocol/password"
)

const examplePath = "../../../config.example.hcl"

func load(t *testing.T, source string, args ...string) (Config, error) {
	t.Helper()
	var c Config
	flags, path := c.Flags(), filepath.Join(t.TempDir(), "ffkv.hcl")
	if err := os.WriteFile(path, []byte(source), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := flags.Parse(args); err != nil {
		t.Fatal(err)
	}
	err := c.LoadFile(path, flags)
	return c, err
}

func TestExampleShowsEverySettingWithItsDefault(t *testing.T) {
	example, err := os.ReadFile(examplePath)
	if err != nil {
		t.Fatal(err)
	}
	var defaults Config
	defaults.Flags().VisitAll(func(flag *pflag.Flag) {
		if !regexp.MustCompile("(?m)^" + strings.ReplaceAll(flag.Name, "-", "_") + " = ").Match(example) {
			t.Errorf("the example lacks %s", flag.Name)
		}
	})
	if defaults.Bind != "127.0.0.1:6382" || defaults.Engine.Durability != engine.Strict || defaults.Engine.MaxFilterBytes != 64<<20 {
		t.Errorf("the defaults are %+v", defaults)
	}
	for name, source := range map[string]string{
		"as it is":         string(example),
		"saved by Windows": "\ufeff" + strings.ReplaceAll(strings.TrimSpace(string(example)), "\n", "\r\n"),
	} {
		if got, err := load(t, source); err != nil || !reflect.DeepEqual(got, defaults) {
			t.Errorf("%s: got %+v, %v; want %+v", name, got, err, defaults)
		}
	}
}

func TestFlagsWinOverTheFile(t *testing.T) {
	got, err := load(t, "durability = \"everysec\"\nmax_filter_bytes = 1048576\nbind = \":1\"", "--bind", ":2")
	if err != nil || got.Bind != ":2" || got.Engine.Durability != engine.EverySec || got.Engine.MaxFilterBytes != 1<<20 {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestErrorsNameTheLine(t *testing.T) {
	for setting, cause := range map[string]string{
		`max_filter_byte = "1MiB"`:    `Did you mean "max_filter_bytes"`,
		`server { }`:                  "server",
		`durability = strict`:         "double quotes",
		`durability = "always"`:       "strict or everysec",
		`max_filter_bytes = "1,5GiB"`: "a size like",
		`max_filter_bytes = 64`:       "a size like",
		`checkpoint_interval = 5`:     "a duration like",
		`bind = "6382"`:               "an address like",
		`data_dir = null`:             "double quotes",
		`log_level "info"`:            "",
	} {
		_, err := load(t, "# A comment.\n\n"+setting+"\n", "--bind", ":2")
		if err == nil || !strings.Contains(err.Error(), "ffkv.hcl:3,") || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: got %v, want line 3 and %q", setting, err, cause)
		}
	}
}

func TestACommentCannotSwallowTheFile(t *testing.T) {
	if _, err := load(t, "# A comment.\rdata_dir = \"data\"\r"); err == nil || !strings.Contains(err.Error(), "carriage return") {
		t.Errorf("got %v", err)
	}
}

func TestUsersAreCheckedAndNoErrorShowsAPassword(t *testing.T) {
	hash := password.New("hunter2", 1000).String()
	sound := "user \"app\" {\n  password_hashes = [\"" + hash + "\"]\n  keys = [\"*\"]\n  allow = [\"@read\"]\n}\n"
	if got, err := load(t, sound+strings.Replace(sound, "app", "other", 1)); err != nil || len(got.Users) != 2 {
		t.Fatalf("got %v", err)
	}
	for _, c := range []struct{ old, typed, cause string }{
		{hash, "hunter2", "ffkv-cli hash-password"},
		{`"` + hash + `"`, "hunter2", "a list of texts"},
		{`["` + hash + `"]`, `"hunter2"`, "a list of texts"},
		{`"` + hash + `"`, "", "needs a password"},
		{"password_hashes = [\"" + hash + "\"]", `password = "hunter2"`, "password_hashes"},
		{"keys = [\"*\"]", "", `"keys" is required`},
		{"}", "deni = []\n}", `Did you mean "deny"`},
		{"@read", "@raed", `"@raed" is neither`},
		{"}\n", "}\n" + sound, "an earlier one"},
	} {
		_, err := load(t, strings.Replace(sound, c.old, c.typed, 1))
		if err == nil || !strings.Contains(err.Error(), c.cause) || !strings.Contains(err.Error(), "ffkv.hcl:") || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %s", c.typed, err, c.cause)
		}
	}
}

func TestOnlyLoopbackNeedsNoUser(t *testing.T) {
	for bind, safe := range map[string]bool{
		"127.0.0.1:1": true, "127.1.2.3:1": true, "[::1]:1": true, "localhost:1": true, ":1": false, "0.0.0.0:1": false, "[::]:1": false, "192.0.2.1:1": false,
	} {
		_, err := (&Network{Bind: bind}).Address()
		_, allowed := (&Network{Bind: bind, AllowRemoteWithoutUsers: true}).Address()
		_, withUser := (&Network{Bind: bind, Users: make([]*protocol.User, 1)}).Address()
		if (err == nil) != safe || allowed != nil || withUser != nil {
			t.Errorf("%s: got %v, %v and %v", bind, err, allowed, withUser)
		}
	}
}
