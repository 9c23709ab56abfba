//go:build packaging

package integration

import (
	"debug/buildinfo"
	"debug/elf"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// packaging/check installs what these tests need, and runs them.

// requireFirstExample runs the README's in a new directory, with only the programs in bin.
func requireFirstExample(t *testing.T, readme, bin string) {
	got := runScript(t, t.TempDir(), shellBlocks(t, readme)[0], "PATH="+bin)
	expect(t, "the example's output", "1\n1\n1\n0\n")(got.stdout, nil)
}

func TestPackagingArchivesRunOutsideTheCheckout(t *testing.T) {
	const version = "v9.8.7"
	dist := t.TempDir()
	runScript(t, "..", `packaging/release `+version+` "$DIST" && cd "$DIST" && shasum -a 256 --check ffkv-*-SHA256SUMS`, "DIST="+dist)
	for _, target := range []string{"linux-amd64", "linux-arm64", "darwin-amd64", "darwin-arm64"} {
		name := "ffkv-" + version + "-" + target
		runScript(t, dist, "grep "+name+" ffkv-*-SHA256SUMS && tar -xzf "+name+".tar.gz && cd "+name+
			" && ls docs/install.md config.example.hcl packaging/ffkv.service packaging/alerts.yml packaging/completion/ffkv.zsh && grep pebble THIRD-PARTY-NOTICES")
		for _, program := range []string{"ffkv", "ffkv-cli"} {
			path := filepath.Join(dist, name, program)
			info, err := buildinfo.ReadFile(path)
			noError(t, err)
			system, processor, _ := strings.Cut(target, "-")
			for key, value := range map[string]string{"GOOS": system, "GOARCH": processor} {
				expect(t, path+" has its "+key, true)(slices.Contains(info.Settings, debug.BuildSetting{Key: key, Value: value}), nil)
			}
			if system == "linux" {
				file, err := elf.Open(path)
				noError(t, err)
				expect(t, path+" is static", true)(file.Section(".interp") == nil, file.Close())
			}
		}
	}
	home := filepath.Join(dist, "ffkv-"+version+"-"+runtime.GOOS+"-"+runtime.GOARCH)
	requireFirstExample(t, filepath.Join(home, "README.md"), home)
	expect(t, "the versions", "ffkv "+version+"\nffkv-cli "+version+"\nthe settings are sound\n")(
		runScript(t, home, "./ffkv --version && ./ffkv-cli --version && ./ffkv --config config.example.hcl --check").stdout, nil)
}

// The repository is made from the files as they are, so that the test needs no commit.
func TestPackagingInstallsFromAGitURL(t *testing.T) {
	home := t.TempDir()
	runScript(t, "..", `git init --quiet --bare "$AT/origin"
		git --git-dir "$AT/origin" --work-tree . add --all
		git --git-dir "$AT/origin" --work-tree . -c user.name=test -c user.email=test@example.invalid commit --quiet --message test
		git clone --quiet "file://$AT/origin" "$AT/clone"
		cd "$AT/clone"
		go mod edit -json | { ! grep '"Replace": \['; }
		GOBIN="$AT/bin" go install ./cmd/...`, "AT="+home)
	requireFirstExample(t, filepath.Join(home, "clone", "README.md"), filepath.Join(home, "bin"))
}

func TestPackagingAlertsFireInPrometheus(t *testing.T) {
	d := startSecure(t, append(withMetrics, "--data-dir", t.TempDir())...)
	rules, err := filepath.Abs("../packaging/alerts.yml")
	noError(t, err)
	config := writeFile(t, "prometheus.yml", fmt.Sprintf("global: {scrape_interval: 1s, evaluation_interval: 1s}\nrule_files: [%q]\n"+
		"scrape_configs: [{job_name: ffkv, static_configs: [{targets: [%q]}]}]\n", rules, metricsLine.FindStringSubmatch(d.logged())[1]))
	vacated := start(t)
	vacated.stop(os.Kill)
	prometheus := exec.CommandContext(t.Context(), "prometheus", "--config.file", config, "--storage.tsdb.path", t.TempDir(), "--web.listen-address", vacated.address)
	noError(t, prometheus.Start())
	t.Cleanup(func() { _ = prometheus.Wait() }) // The end of the test kills it.

	d.reload("{")
	root := d.dialAs("root")
	say(t, root, "BF.RESERVE k 1e-9 1 NONSCALING")
	say(t, root, "BF.ADD k a")
	eventually(t, "each rule had run, and just the right ones had fired or were about to", func() bool {
		say(t, root, "BF.ADD k b")
		var reply struct {
			Data struct {
				Groups []struct {
					Rules []struct{ Name, State, Health string }
				}
			}
		}
		response, err := http.Get("http://" + vacated.address + "/api/v1/rules")
		if err != nil || errors.Join(json.NewDecoder(response.Body).Decode(&reply), response.Body.Close()) != nil || len(reply.Data.Groups) == 0 {
			return false
		}
		var active []string
		for _, rule := range reply.Data.Groups[0].Rules {
			if rule.State != "inactive" || rule.Health != "ok" {
				active = append(active, rule.Name)
			}
		}
		return slices.Equal(active, []string{"FfkvInsertsRefused", "FfkvFilterNearLimit", "FfkvReloadFailed", "FfkvCertificateExpires"})
	})
}

func TestPackagingCompletesInEachShell(t *testing.T) {
	for shell, c := range map[string]struct {
		args  []string
		setUp string
	}{
		"bash": {[]string{"--norc"}, `eval "$(ffkv-cli completion bash)"`},
		"zsh":  {[]string{"-f"}, `autoload compinit; compinit -u -D; eval "$(ffkv-cli completion zsh)"`},
		"fish": {[]string{"--no-config", "--features", "no-query-term"}, "ffkv-cli completion fish | source"},
	} {
		t.Run(shell, func(t *testing.T) {
			cmd := command(t, "ffkv-cli", c.args...)
			var err error
			cmd.Path, err = exec.LookPath(shell)
			noError(t, err)
			cmd.Args[0], cmd.Dir = shell, filepath.Dir(writeFile(t, "items.txt", "alice\n"))
			cmd.Env = append(cmd.Env, "PATH="+binDir+":"+os.Getenv("PATH"), "HOME="+t.TempDir())
			cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
			term := onTerminal(t, cmd)
			for _, step := range [][2]string{
				{c.setUp + "; ffkv --version", `ffkv [(v]`},
				{"ffkv-cli --data-d\tdata loa\tseen ite\t --ty\tcuckoo", "added 1"},
				{"ffkv-cli --data-dir data cf.mex\tseen alice", `1\) \(integer\) 1`},
				{"ffkv-cli --data-dir data ACL WH\t", `"default"`},
				{"ffkv --chec\t", "settings are sound"},
			} {
				_, err := io.WriteString(term.file, step[0]+"\r")
				noError(t, err)
				term.await(step[1])
			}
		})
	}
}
