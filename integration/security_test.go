//go:build unix

package integration

import (
	"crypto/tls"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/redis/rueidis"

	"github.com/ffkv/ffkv/protocol/resp"
)

func requireContains(t *testing.T, got string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(got, want) {
			t.Errorf("got %.2000q, want %q in it", got, want)
		}
	}
}

func requireClosed(t *testing.T, conn net.Conn) {
	t.Helper()
	if _, err := io.ReadAll(conn); os.IsTimeout(err) {
		t.Error("the connection is still open")
	}
}

func TestGoClientsConnectOverTLSAsANamedUser(t *testing.T) {
	d, ctx, large := startSecure(t, "--data-dir", t.TempDir()), t.Context(), strings.Repeat("v", 20<<20)
	writer := redis.NewClient(&redis.Options{Addr: d.address, Username: "app", Password: appPassword, TLSConfig: d.tlsConfig(), ReadTimeout: patience})
	t.Cleanup(func() { _ = writer.Close() })
	noError(t, writer.Set(ctx, "app:large", large, 0).Err())
	expect(t, "a large reply", true)(writer.Get(ctx, "app:large").Val() == large, nil)
	expect(t, "another key", true)(redis.IsPermissionError(writer.Get(ctx, "other").Err()), nil)

	reader, err := rueidis.NewClient(rueidis.ClientOption{InitAddress: []string{d.address}, Username: "app", Password: appPassword, TLSConfig: d.tlsConfig()})
	noError(t, err)
	t.Cleanup(reader.Close)
	cached := func() bool {
		found, err := reader.DoCache(ctx, reader.B().BfExists().Key("app:seen").Item("a").Cache(), patience).AsBool()
		noError(t, err)
		return found
	}
	expect(t, "a new item", false)(cached(), writer.BFAdd(ctx, "app:seen", "a").Err())
	eventually(t, "the cache saw the add", cached)
}

// The first write has a login and a request that is beyond the limits before one, and the client reads only at the end.
func TestPipelineOverTLSThatStartsWithALogin(t *testing.T) {
	const gets = 300
	d, value := startSecure(t), strings.Repeat("v", 100_000)
	conn := tls.Client(d.dial(), d.tlsConfig())
	client := resp.NewClient(conn)
	client.Requests.Command("AUTH", "app", appPassword)
	client.Requests.Command("SET", "app:k", value)
	for range gets {
		client.Requests.Command("SET", "app:k", value, "GET")
	}
	noError(t, client.Flush())
	noError(t, conn.CloseWrite())
	for _, want := range append([]string{"OK", "OK"}, slices.Repeat([]string{value}, gets)...) {
		got, err := client.Receive()
		expect(t, "a reply", true)(got.Text == want, err)
	}
}

func TestTLSPortRefusesOtherClients(t *testing.T) {
	d := startSecure(t)
	requireContains(t, d.converse("*1\r\n$4\r\nPING\r\n"), "-ERR this port needs TLS")
	stranger := secureDaemon{d.daemon, t.TempDir()}
	issueCertificates(t, stranger.dir)
	for cause, flags := range map[string][]string{
		"certificate required":        {"--cacert", d.path("ca.pem")},
		"unknown certificate author":  {"--cacert", d.path("ca.pem"), "--cert", stranger.path("client.pem"), "--key", stranger.path("client.key")},
		"signed by unknown authority": stranger.certificateFlags(),
		"not other.test":              append(d.certificateFlags(), "--sni", "other.test"),
		"a certificate and its key":   {"--cert", d.path("client.pem"), "--key", d.path("server.key")},
		"holds no certificate":        {"--cacert", d.path("client.key")},
	} {
		run(t, "ffkv-cli", append(flags, "-u", d.url("app"), "PING")...).require(t, outcome{stderr: cause, status: 2})
	}
}

func TestLimitsBeforeALoginAreTiny(t *testing.T) {
	d := start(t, "--config", writeFile(t, "ffkv.hcl", appUser))
	for _, request := range []string{"*17\r\n", "*3\r\n$4\r\nAUTH\r\n$9000\r\n", strings.Repeat("a", 9000), "AUTH app " + appPassword + "\r\nRESET\r\n"} {
		conn := d.dial()
		if strings.HasPrefix(request, "AUTH") {
			say(t, conn, "AUTH app "+appPassword)
			expect(t, "RESET", "+RESET")(say(t, conn, "RESET"), nil)
			request = "*17\r\n"
		}
		requireContains(t, say(t, conn, request), "-NOAUTH", "at most 16 words")
		requireClosed(t, conn)
	}
	flood := d.dial()
	for err := error(nil); err == nil; {
		if _, err = io.WriteString(flood, strings.Repeat("GET a\r\n", 1000)); os.IsTimeout(err) {
			t.Error("a client that reads nothing could go on")
		}
	}
	requireContains(t, succeed(t, d.flags(), "--user", "app", "-a", appPassword, "INFO", "memory"), "used_memory_human")

	d = startSecure(t, "--stall-timeout", "300ms").daemon
	requireClosed(t, d.dial())
	d = start(t, "--config", writeFile(t, "ffkv.hcl", appUser), "--stall-timeout", "3s")
	user := d.dial()
	expect(t, "the login", "+OK")(say(t, user, "AUTH app "+appPassword), nil)
	requireClosed(t, d.dial())
	expect(t, "a user's idle connection", "+PONG")(say(t, user, "PING"), nil)
}

// With a hash for each login, this would take minutes.
func TestPoolsLogInAtOnce(t *testing.T) {
	hash := strings.TrimSpace(feed(t, "\ufeff"+appPassword+"\r\n", "hash-password").stdout)
	d := start(t, "--config", writeFile(t, "ffkv.hcl", userBlock("app", hash, "*", `"@read"`)))
	var logins sync.WaitGroup
	for i := range 1500 {
		conn, secret, want := d.dial(), appPassword, "+OK"
		if i%3 == 0 {
			secret, want = "stale", "-WRONGPASS"
		}
		logins.Go(func() { requireContains(t, say(t, conn, "AUTH app "+secret), want) })
	}
	if logins.Wait(); strings.Count(d.logged(), "refused a login") > 150 {
		t.Error("the log has a line for most wrong passwords")
	}
}

func TestHangupReloadsUsersOrKeepsThem(t *testing.T) {
	d := startSecure(t)
	root, app := d.dialAs("root"), d.dialAs("app")
	for cause, config := range map[string]string{"Unclosed": rootUser + "user \"app\" {", "no user is left": "", "@raed": userBlock("app", appHash, "*", `"@raed"`)} {
		requireContains(t, d.reload(config), "not reloaded", cause)
		expect(t, "after a bad file", "+OK")(say(t, app, "SET app:k v"), nil)
	}
	requireContains(t, d.reload("max_connections = 5\n"+rootUser+userBlock("app", appHash, "app:*", `"@read"`)), "closed_connections=0", "waits for a restart: setting=max-connections")
	requireContains(t, say(t, app, "SET app:k v"), "-NOPERM")
	requireContains(t, d.reload(rootUser+userBlock("new", appHash, "*", "")), "closed_connections=1")
	requireClosed(t, app)
	d.dialAs("new")
	expect(t, "a user who stays", ":1")(say(t, root, "CLIENT KILL USER new"), nil)
}

// This is for the race detector: an invalidation makes a connection follow a reload on another goroutine.
func TestHangupsDuringInvalidations(t *testing.T) {
	d := startSecure(t)
	reader, writer := resp.NewClient(d.dialAs("app")), d.dialAs("root")
	for _, request := range [][]string{{"HELLO", "3"}, {"CLIENT", "TRACKING", "ON"}} {
		_, err := reader.Do(request...)
		noError(t, err)
	}
	for range 10 {
		_, err := reader.Do("GET", "app:k")
		noError(t, err)
		d.reload(rootUser + appUser)
		say(t, writer, "SET app:k v")
		push, err := reader.Receive()
		expect(t, "the push", "invalidate app:k")(flatten(push), err)
	}
}

func TestHangupReloadsCertificatesOrKeepsThem(t *testing.T) {
	d := startSecure(t)
	old, oldConfig := d.dialAs("app"), d.tlsConfig()
	noError(t, os.Rename(d.path("ca.key"), d.path("server.key")))
	requireContains(t, d.reload(rootUser), "not reloaded", "server.key")
	d.dialAs("app")

	oldAuthority, err := os.ReadFile(d.path("ca.pem"))
	noError(t, err)
	issueCertificates(t, d.dir)
	newAuthority, err := os.ReadFile(d.path("ca.pem"))
	noError(t, err)
	noError(t, os.WriteFile(d.path("ca.pem"), slices.Concat(newAuthority, oldAuthority[:300]), 0o600))
	requireContains(t, d.reload(rootUser+appUser), "not reloaded", "cut off")
	noError(t, os.WriteFile(d.path("ca.pem"), slices.Concat(oldAuthority, []byte("\ufeff"), newAuthority), 0o600))
	requireContains(t, d.reload(rootUser+appUser), "closed_connections=0")
	expect(t, "a client of either authority", "+PONG")(say(t, old, "PING"), nil)
	if tls.Client(d.dial(), oldConfig).Handshake() == nil {
		t.Error("the server still has its old certificate")
	}

	fresh := d.dialAs("app")
	noError(t, os.WriteFile(d.path("ca.pem"), newAuthority, 0o600))
	d.reload(rootUser + appUser)
	requireClosed(t, old)
	expect(t, "a client of the new authority", "+PONG")(say(t, fresh, "PING"), nil)
}

func TestHangupNeverWeakensTLSNorLogsAKey(t *testing.T) {
	d := secureDaemon{dir: t.TempDir()}
	issueCertificates(t, d.dir)
	key, err := os.ReadFile(d.path("server.key"))
	noError(t, err)
	cert := fmt.Sprintf("tls_cert_file = %q\n", d.path("server.pem"))
	pair := cert + fmt.Sprintf("tls_key_file = %q\n", d.path("server.key"))
	noError(t, os.WriteFile(d.path("ffkv.hcl"), fmt.Appendf(nil, "%stls_client_ca_file = %q\n", pair, d.path("ca.pem")), 0o600))
	d.daemon = start(t, "--config", d.path("ffkv.hcl"))
	for cause, config := range map[string]string{"client certificates": pair, "TLS on or off": "", "not as its text": cert + fmt.Sprintf("tls_key_file = %q\n", key)} {
		requireContains(t, d.reload(config), "not reloaded", cause)
	}
	run(t, "ffkv-cli", "--tls", "-p", d.port(), "--cacert", d.path("ca.pem"), "PING").require(t, outcome{stderr: "certificate required", status: 2})
	expect(t, "the key is in the log", false)(strings.Contains(d.logged(), string(key[30:60])), nil)
}

func TestUnixSocketIsPrivateAndSurvivesAKill(t *testing.T) {
	secure := startSecure(t)
	runSteps(t, []string{"-s", secure.path("socket")}, cliStep{"PING", outcome{stderr: "NOAUTH", status: 1}},
		cliStep{"--user app -a " + appPassword + " ACL WHOAMI", outcome{stdout: "app\n"}})
	path := secure.path("other")
	for mode, args := range map[fs.FileMode][]string{0o600: nil, 0o660: {"--unix-socket-mode", "660"}} {
		d := launch(t, command(t, "ffkv", append(args, "--bind", "none", "--unix-socket", path)...))
		info, err := os.Stat(path)
		noError(t, err)
		expect(t, "the mode", mode)(info.Mode().Perm(), nil)
		run(t, "ffkv", "--bind", "none", "--unix-socket", path).require(t, outcome{stderr: "already in use", status: 1})
		requireContains(t, succeed(t, []string{"-s", path}, "CLIENT", "INFO"), "addr="+path+":0")
		d.stop(os.Kill)
	}
	run(t, "ffkv", "--bind", "none", "--unix-socket", secure.path("ca.pem")).require(t, outcome{stderr: "already in use", status: 1})
}

func TestUnsafeSettingsRefuseToStart(t *testing.T) {
	for args, cause := range map[string]string{
		"--bind 0.0.0.0:0": "allow_remote_without_users", "--bind :0": "beyond loopback", "--bind none": "no unix_socket",
		"--tls-client-ca-file ca.pem": "needs both", "--tls-cert-file= --tls-key-file=": "is empty", "--config=": "is empty",
	} {
		run(t, "ffkv", strings.Fields(args)...).require(t, outcome{stderr: cause, status: 2})
	}
	run(t, "ffkv", "--bind", ":0", "--allow-remote-without-users", "--check").require(t, outcome{stdout: "the settings are sound\n"})
}

func TestFilesArePrivateWhateverTheUmask(t *testing.T) {
	home := t.TempDir()
	cmd := daemonCommand(t, "--data-dir", filepath.Join(home, "of", "daemon"))
	cmd.Path, cmd.Args = "/bin/sh", append([]string{"sh", "-c", `umask 0 && exec "$@"`, "sh"}, cmd.Args...)
	d := launch(t, cmd)
	for _, line := range []string{"BF.ADD k a", "SAVE", "backup HOME/backup", "export k HOME/dump"} {
		succeed(t, d.flags(), strings.Fields(strings.ReplaceAll(line, "HOME", home))...)
	}
	succeed(t, nil, "restore", filepath.Join(home, "backup"), "--data-dir", filepath.Join(home, "restored"))
	d.stop(syscall.SIGTERM)
	files := 0
	noError(t, filepath.Walk(home, func(path string, info fs.FileInfo, err error) error {
		if files++; err == nil && path != home && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
		return err
	}))
	expect(t, fmt.Sprint(files, " files"), true)(files > 20, nil)
}
