package main

import (
	"fmt"
	"net"
	"os"
	"path/filepath"

	"github.com/ffkv/ffkv/protocol/password"
)

// durability is ffkv's name for a mode.
type durability string

const (
	volatile durability = ""
	everysec durability = "everysec"
	strict   durability = "strict"
)

// product is a server that can be measured.
type product struct {
	name, path string
	// setting is what a table says of it, after its speed.
	setting string
	args    func(s *server, d durability) []string
	// secureArgs add TLS, with a certificate and key in one file, and a user.
	secureArgs func(s *server, certificate string) ([]string, error)
}

// beside is the path of a program that comes with the server.
func (p product) beside(name string) string {
	dir, _ := filepath.Split(p.path)
	return dir + name
}

func ffkvProduct(path string, more ...string) product {
	return product{name: "ffkv", path: path, secureArgs: ffkvSecureArgs, args: func(s *server, d durability) []string {
		args := append([]string{"--bind", net.JoinHostPort(host, s.port), "--max-filter-bytes", "128GiB"}, more...)
		if d == volatile {
			return args
		}
		return append(args, "--data-dir", s.dataDir(), "--durability", string(d))
	}}
}

func ffkvSecureArgs(s *server, certificate string) ([]string, error) {
	config := filepath.Join(s.dir, "ffkv.hcl")
	user := fmt.Sprintf("user %q {\npassword_hashes = [%q]\nkeys = [\"Bloom:*\", \"Cuckoo:*\"]\nallow = [\"@bloom\", \"@cuckoo\", \"ping\"]\n}\n",
		userName, password.New(s.password, password.Rounds))
	return []string{"--config", config, "--tls-cert-file", certificate, "--tls-key-file", certificate}, os.WriteFile(config, []byte(user), 0o600)
}
