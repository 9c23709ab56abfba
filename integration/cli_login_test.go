//go:build unix

package integration

import (
	"io"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestCLITakesALoginInEachWay(t *testing.T) {
	d, app := startSecure(t), outcome{stdout: "app\n"}
	for line, want := range map[string]outcome{
		"--tls -p PORT --user app -a SECRET":                       app,
		"FFKVCLI_AUTH=SECRET --tls -p PORT --user app":             app,
		"FFKVCLI_AUTH=SECRET -u rediss://app:@PLACE":               app,
		"FFKVCLI_AUTH=wrong -u rediss://app:SECRET@PLACE":          app,
		"-u rediss://root:SECRET@PLACE --user app --sni ffkv.test": app,
		"FFKVCLI_AUTH=SECRET -u rediss://app@PLACE":                {stderr: "write USER:@", status: 2},
		"FFKVCLI_AUTH=SECRET --tls -p PORT --user app --pass=":     {stderr: "--pass is empty", status: 2},
		"--tls -p PORT --user app -a wrong":                        {stderr: "WRONGPASS", status: 1},
		"--tls -p PORT":                                            {stderr: "NOAUTH", status: 1},
		"--tls -p PORT --user app":                                 {stderr: "FFKVCLI_AUTH", status: 2},
		"-p PORT --user app -a SECRET":                             {stderr: "--cacert needs --tls", status: 2},
	} {
		args := strings.Fields(strings.NewReplacer("PORT", d.port(), "PLACE", d.address, "SECRET", appPassword).Replace(line))
		variables := strings.Count(args[0], "=")
		cmd := command(t, "ffkv-cli", slices.Concat(args[variables:], d.certificateFlags(), []string{"ACL", "WHOAMI"})...)
		cmd.Env = append(cmd.Env, args[:variables]...)
		if got := finish(t, cmd); !got.fits(want) || strings.Contains(got.stderr, appPassword) {
			t.Errorf("%s: got %+v", line, got)
		}
	}
}

func TestCLIAsksForPasswordsWithoutEcho(t *testing.T) {
	d := startSecure(t)
	answer := func(term *terminal, prompt, keys string) {
		term.await(prompt)
		_, err := io.WriteString(term.file, keys)
		noError(t, err)
	}
	term := onTerminal(t, command(t, "ffkv-cli", "-s", d.path("socket"), "--user", "app", "--askpass", "ACL", "WHOAMI"))
	answer(term, "Password: ", appPassword+"\r")
	term.await(`^\s*"app"`)
	for again, want := range map[string]string{"one\r": `^\s*pbkdf2-sha256:600000:`, "two\r": "the two differ", "\x03": "interrupted"} {
		term = onTerminal(t, command(t, "ffkv-cli", "hash-password"))
		answer(term, "New password: ", "one\r")
		answer(term, `^\s*Again: `, again)
		term.await(want)
	}
	term = onTerminal(t, command(t, "ffkv-cli", "hash-password"))
	answer(term, "New password: ", "pasted\rpasted\r")
	term.await("pbkdf2")
	if got := run(t, "ffkv-cli", "hash-password", appPassword); got.status != 2 || strings.Contains(got.stderr, appPassword) {
		t.Errorf("got %+v", got)
	}
	for typed, cause := range map[string]string{"": "empty", "a\nb\n": "one line", "a \n": "a space", "caf\xe9": "UTF-8", strings.Repeat("a", 5000): "at most"} {
		feed(t, typed, "hash-password").require(t, outcome{stderr: cause, status: 2})
	}
}

// The rules are those that docs/security.md gives.
func TestVerbsWorkWithTheRulesOfTheManual(t *testing.T) {
	d, target, backup := startSecure(t), start(t, "--config", writeFile(t, "ffkv.hcl", rootUser)), filepath.Join(t.TempDir(), "backup")
	d.reload(appUser + userBlock("loader", appHash, "seen*", `"@bloom", "@cuckoo", "@keyspace"`) + userBlock("backup", appHash, "*", `"ffkv.export"`))
	succeed(t, d.flagsOf("loader"), "load", "seen", writeFile(t, "items", "alice\nbob\n"))
	succeed(t, d.flagsOf("loader"), "export", "seen", backup+".ffkf")
	succeed(t, d.flagsOf("loader"), "import", "seen:copy", backup+".ffkf")
	succeed(t, d.flagsOf("backup"), "backup", backup)
	run(t, "ffkv-cli", append(d.flagsOf("app"), "backup", backup+"2")...).require(t, outcome{stderr: "NOPERM", status: 1})

	run(t, "ffkv-cli", "--tls", "-p", d.port(), "migrate", "--to", "redis://root:secret@"+target.address).require(t, outcome{stderr: "not rediss://", status: 2})
	migrate := func(variable string) outcome {
		cmd := command(t, "ffkv-cli", append(d.flagsOf("backup"), "migrate", "--to", "redis://root:@"+target.address)...)
		cmd.Env = append(cmd.Env, variable+"="+appPassword)
		return finish(t, cmd)
	}
	migrate("FFKVCLI_AUTH").require(t, outcome{stderr: "FFKVCLI_TO_AUTH", status: 2})
	requireContains(t, migrate("FFKVCLI_TO_AUTH").stdout, "copied 2")
}
