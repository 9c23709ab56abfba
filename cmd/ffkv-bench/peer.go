package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/spf13/pflag"
)

const peerName = "RedisBloom"

// peerOptions say where Redis with RedisBloom is, if it is to be measured too.
type peerOptions struct {
	redis, module string
	threads       int
}

func (p *peerOptions) declare(flags *pflag.FlagSet) {
	flags.StringVar(&p.redis, "redis-server", "", "`PATH` of redis-server; without it, ffkv runs alone")
	flags.StringVar(&p.module, "redisbloom", "", "`PATH` of the RedisBloom module")
	flags.IntVar(&p.threads, "io-threads", 1, "the peer's io-threads setting")
}

// products is ffkv and then, if it was given, the peer.
func (p peerOptions) products(o options) ([]product, error) {
	switch {
	case (p.redis == "") != (p.module == ""):
		return nil, errors.New("give both --redis-server and --redisbloom, or neither")
	case p.redis == "":
		return []product{ffkvProduct(o.ffkv)}, nil
	}
	return []product{ffkvProduct(o.ffkv), {peerName, p.redis, p.args}}, nil
}

// args give the peer the same durability as ffkv, and spare it snapshots and
// rewrites of its log.
func (p peerOptions) args(port, dir string, d durability) []string {
	args := []string{"--bind", host, "--port", port, "--dir", dir, "--loadmodule", p.module, "--io-threads", strconv.Itoa(p.threads), "--save", ""}
	if d == volatile {
		return args
	}
	fsync := map[durability]string{everysec: "everysec", strict: "always"}[d]
	return append(args, "--appendonly", "yes", "--appendfsync", fsync, "--auto-aof-rewrite-percentage", "0")
}

// withEach runs each product in turn, with nothing stored.
func (p peerOptions) withEach(ctx context.Context, o options, use func(p product, address string) error) error {
	products, err := p.products(o)
	if err != nil {
		return err
	}
	for _, product := range products {
		s, err := product.start(ctx, o.dir, volatile)
		if err == nil {
			err = errors.Join(use(product, s.address), s.stop())
		}
		if err != nil {
			return fmt.Errorf("%s: %w", product.name, err)
		}
	}
	return nil
}
