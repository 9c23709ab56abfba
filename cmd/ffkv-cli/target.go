package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/pflag"

	"github.com/ffkv/ffkv/cmd/internal/config"
	"github.com/ffkv/ffkv/protocol"
)

const startUpTime = time.Second

// target is where commands run: in dir if that is set, or else on a server.
type target struct {
	host, port, socket, dir string
	credentials
	transport
	db    string // empty if none was named
	resp3 bool
	local *config.Config
}

// localLimits are the daemon's settings that also hold for a directory.
var localLimits = []string{"max-filter-bytes", "max-memory", "min-free-disk"}

// neverEmpty are the options that an unset shell variable must not turn into their default.
var neverEmpty = append([]string{"data-dir", "socket", "user", "pass"}, certificateFlags...)

func (t *target) settle(flags *pflag.FlagSet) error {
	named, limit := flags.Changed("host") || flags.Changed("port"), slices.IndexFunc(localLimits, flags.Changed)
	empty := slices.IndexFunc(neverEmpty, func(name string) bool { return flags.Changed(name) && flags.Lookup(name).Value.String() == "" })
	switch {
	case empty >= 0:
		return fmt.Errorf("--%s is empty", neverEmpty[empty])
	case t.socket != "" && (named || flags.Changed("url") || t.encrypted):
		return errors.New("a Unix socket has no host, port, URL or TLS")
	case t.dir != "" && (named || t.socket != "" || t.encrypted || flags.Changed("url") || slices.ContainsFunc(loginFlags, flags.Changed)):
		return errors.New("give either --data-dir or a server, not both")
	case t.dir == "" && limit >= 0 && flags.Lookup("data-dir") != nil:
		return fmt.Errorf("--%s needs --data-dir; a server has its own limit", localLimits[limit])
	case named && flags.Changed("url"):
		return errors.New("give either -u, or -h and -p")
	case flags.Changed("url"):
		if err := t.setURL(flags.Lookup("url").Value.String()); err != nil {
			return err
		}
	}
	if err := t.settleTransport(flags); err != nil {
		return err
	}
	if t.dir == "" && flags.Lookup("user") != nil {
		if err := t.settleCredentials(flags); err != nil {
			return err
		}
	}
	if flags.Changed("database") {
		return t.setDatabase(flags.Lookup("database").Value.String(), "-n")
	}
	return nil
}

func (t *target) setDatabase(text, what string) error {
	db, err := strconv.ParseUint(text, 10, 16)
	if t.db = strconv.FormatUint(db, 10); err != nil {
		return errors.New(what + " is the number of a database")
	}
	return nil
}

func (t *target) database() string { return cmp.Or(t.db, "0") }

// setURL never repeats the text in an error, since it may hold a password.
func (t *target) setURL(text string) error {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "redis" && u.Scheme != "rediss" || u.Opaque+u.RawQuery+u.Fragment != "" || u.Host == "" {
		return errors.New("a URL is redis://HOST[:PORT][/DATABASE] or, for TLS, rediss://, with any [USER:]PASSWORD@ before the host, and %-escapes in that")
	}
	t.host, t.port = cmp.Or(u.Hostname(), protocol.DefaultHost), cmp.Or(u.Port(), protocol.DefaultPort)
	t.encrypted = t.encrypted || u.Scheme == "rediss"
	if password, given := u.User.Password(); given {
		t.credentials = credentials{user: u.User.Username(), password: password}
	} else if u.User != nil {
		t.credentials = credentials{password: u.User.Username(), loneWord: true} // As in redis-cli.
	}
	if path := strings.Trim(u.Path, "/"); path != "" {
		return t.setDatabase(path, "a URL's path")
	}
	return nil
}

func (t *target) where() string { return cmp.Or(t.dir, t.socket, net.JoinHostPort(t.host, t.port)) }

// dial gives a server that a script has just started a moment to listen.
func (t *target) dial(ctx context.Context) (*connection, error) {
	dial, err := t.dialer()
	if err != nil {
		return nil, err
	}
	network := map[bool]string{false: "tcp", true: "unix"}[t.socket != ""]
	for deadline := time.Now().Add(startUpTime); ; time.Sleep(startUpTime / 100) {
		conn, err := dial(ctx, network, t.where())
		if err == nil {
			return t.greet(newConnection(ctx, conn, func() {}))
		}
		if !errors.Is(err, syscall.ECONNREFUSED) && !errors.Is(err, syscall.ENOENT) || time.Now().After(deadline) {
			return nil, cmp.Or(interrupted(ctx), fmt.Errorf("cannot connect: %w", err))
		}
	}
}

// greet closes the connection if it fails.
func (t *target) greet(c *connection) (_ *connection, err error) {
	if t.password != "" {
		_, err = c.call("AUTH", cmp.Or(t.user, "default"), t.password)
	}
	if t.resp3 && err == nil {
		_, err = c.call("HELLO", "3")
	}
	if t.database() != "0" && err == nil {
		_, err = c.call("SELECT", t.db)
	}
	if err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

// reading runs work that changes nothing.
func (t *target) reading(ctx context.Context, work func(*connection) error) error {
	connect := t.dial
	if t.dir != "" {
		connect = t.openCopy
	}
	c, err := connect(ctx)
	if err != nil {
		return err
	}
	defer c.close()
	return work(c)
}

// writing runs work that stores keys. A new directory appears only once that has succeeded.
func (t *target) writing(ctx context.Context, work func(*connection) error) error {
	if t.dir != "" {
		return t.writingInDirectory(ctx, work)
	}
	return t.reading(ctx, work)
}
