package main

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strconv"

	"github.com/spf13/pflag"
)

const peerName = "RedisBloom"

// peerOptions say where Redis with RedisBloom is, if it is to be measured too.
type peerOptions struct{ redis, module string }

func (p *peerOptions) declare(flags *pflag.FlagSet) {
	flags.StringVar(&p.redis, "redis-server", "", "`PATH` of redis-server; without it, ffkv runs alone")
	flags.StringVar(&p.module, "redisbloom", "", "`PATH` of the RedisBloom module")
}

// products is ffkv and then, if it was given, the peer.
func (p peerOptions) products(o options) ([]product, error) {
	switch {
	case (p.redis == "") != (p.module == ""):
		return nil, errors.New("give both --redis-server and --redisbloom, or neither")
	case p.redis == "":
		return []product{ffkvProduct(o.ffkv)}, nil
	}
	return []product{ffkvProduct(o.ffkv), p.product(1)}, nil
}

// variants are the peer with its default of one I/O thread, and with one for each core.
func (p peerOptions) variants() (all []product) {
	const mostThreads = 8
	for _, threads := range slices.Compact([]int{1, min(runtime.NumCPU(), mostThreads)}) {
		all = append(all, p.product(threads))
	}
	return all
}

// product has the same durability as ffkv, and is spared snapshots and rewrites of its log.
func (p peerOptions) product(threads int) product {
	return product{peerName, p.redis, fmt.Sprintf(" (%d)", threads), func(s *server, d durability) []string {
		args := []string{"--bind", host, "--port", s.port, "--dir", s.dataDir(), "--loadmodule", p.module, "--io-threads", strconv.Itoa(threads), "--save", ""}
		if d == volatile {
			return args
		}
		fsync := map[durability]string{everysec: "everysec", strict: "always"}[d]
		return append(args, "--appendonly", "yes", "--appendfsync", fsync, "--auto-aof-rewrite-percentage", "0")
	}, func(s *server, certificate string) ([]string, error) {
		return []string{
			"--port", "0", "--tls-port", s.port, "--tls-cert-file", certificate, "--tls-key-file", certificate, "--tls-auth-clients", "no",
			"--user", "default", "off", "--user", userName, "on", ">" + s.password, "~Bloom:*", "~Cuckoo:*", "+@bloom", "+@cuckoo", "+ping",
		}, nil
	}}
}
