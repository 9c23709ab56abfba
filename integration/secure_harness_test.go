package integration

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ffkv/ffkv/protocol/password"
)

const appPassword = "hunter2-of-app"

var appHash = password.New(appPassword, 1000).String()

func userBlock(name, hash, keys, allow string) string {
	return fmt.Sprintf("user %q {\n  password_hashes = [%q]\n  keys = [%q]\n  allow = [%s]\n}\n", name, hash, keys, allow)
}

var (
	rootUser = userBlock("root", appHash, "*", `"@all"`)
	appUser  = userBlock("app", appHash, "app:*", `"@bloom", "@cuckoo", "@string", "pttl"`)
)

// issueCertificates writes a new authority into dir, with a certificate for a server and one for a client.
func issueCertificates(t *testing.T, dir string) {
	var authority *x509.Certificate
	var authorityKey *ecdsa.PrivateKey
	for _, name := range []string{"ca", "server", "client"} {
		key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		noError(t, err)
		template := &x509.Certificate{
			Subject: pkix.Name{CommonName: name}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
			IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, DNSNames: []string{"ffkv.test"}, BasicConstraintsValid: true,
			KeyUsage: x509.KeyUsageDigitalSignature,
		}
		if name == "ca" {
			template.IsCA, template.KeyUsage, template.SubjectKeyId = true, x509.KeyUsageCertSign, []byte(rand.Text()[:20])
			authority, authorityKey = template, key
		}
		signed, err := x509.CreateCertificate(rand.Reader, template, authority, key.Public(), authorityKey)
		noError(t, err)
		private, err := x509.MarshalPKCS8PrivateKey(key)
		noError(t, err)
		noError(t, os.WriteFile(filepath.Join(dir, name+".pem"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed}), 0o600))
		noError(t, os.WriteFile(filepath.Join(dir, name+".key"), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}), 0o600))
	}
}

// secureDaemon has TLS with client certificates, a Unix socket, and the users root and app.
type secureDaemon struct {
	*daemon
	dir string
}

func startSecure(t *testing.T, args ...string) secureDaemon {
	dir, err := os.MkdirTemp("", "ffkv") // A socket's path must be short.
	noError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	d := secureDaemon{dir: dir}
	issueCertificates(t, dir)
	noError(t, os.WriteFile(d.path("ffkv.hcl"), []byte(rootUser+appUser), 0o600))
	d.daemon = start(t, append(args, "--config", d.path("ffkv.hcl"), "--unix-socket", d.path("socket"),
		"--tls-cert-file", d.path("server.pem"), "--tls-key-file", d.path("server.key"), "--tls-client-ca-file", d.path("ca.pem"))...)
	return d
}

func (d secureDaemon) path(name string) string { return filepath.Join(d.dir, name) }

func (d secureDaemon) certificateFlags() []string {
	return []string{"--cacert", d.path("ca.pem"), "--cert", d.path("client.pem"), "--key", d.path("client.key")}
}

func (d secureDaemon) url(user string) string {
	return "rediss://" + user + ":" + appPassword + "@" + d.address
}

func (d secureDaemon) flagsOf(user string) []string {
	return append(d.certificateFlags(), "-u", d.url(user))
}

func (d secureDaemon) tlsConfig() *tls.Config {
	pair, err := tls.LoadX509KeyPair(d.path("client.pem"), d.path("client.key"))
	noError(d.t, err)
	authority, err := os.ReadFile(d.path("ca.pem"))
	noError(d.t, err)
	config := &tls.Config{Certificates: []tls.Certificate{pair}, RootCAs: x509.NewCertPool(), ServerName: "ffkv.test"}
	config.RootCAs.AppendCertsFromPEM(bytes.ReplaceAll(authority, []byte("\ufeff"), nil))
	return config
}

func (d secureDaemon) dialAs(user string) net.Conn {
	d.t.Helper()
	conn := tls.Client(d.dial(), d.tlsConfig())
	expect(d.t, "the login", "+OK")(say(d.t, conn, "AUTH "+user+" "+appPassword), nil)
	return conn
}

// reload returns what the daemon logs of it.
func (d secureDaemon) reload(config string) (logged string) {
	before := len(d.logged())
	noError(d.t, os.WriteFile(d.path("ffkv.hcl"), []byte(config), 0o600))
	noError(d.t, d.cmd.Process.Signal(syscall.SIGHUP))
	eventually(d.t, "it reloaded", func() bool {
		logged = d.logged()[before:]
		return strings.Contains(logged, "reloaded")
	})
	return logged
}
