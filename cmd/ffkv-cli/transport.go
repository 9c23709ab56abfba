package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/ffkv/ffkv/cmd/internal/certs"
)

const dialTimeout = 10 * time.Second

var certificateFlags = []string{"cacert", "cert", "key"}

// transport says whether a server is reached with TLS, and how.
type transport struct {
	encrypted    bool
	certificates certs.Files
	serverName   string
}

func (t *transport) settleTransport(flags *pflag.FlagSet) error {
	to := flags.Lookup("to")
	forTarget := to != nil && strings.HasPrefix(strings.ToLower(to.Value.String()), "rediss:")
	switch given := slices.IndexFunc(certificateFlags, flags.Changed); {
	// Going on would send in the clear what was meant for TLS.
	case given >= 0 && !t.encrypted && !forTarget:
		return fmt.Errorf("--%s needs --tls, or a URL that starts with rediss://", certificateFlags[given])
	case t.serverName != "" && !t.encrypted:
		return errors.New("--sni needs --tls, or a URL that starts with rediss://")
	case (t.certificates.Cert == "") != (t.certificates.Key == ""):
		return errors.New("give both --cert and --key")
	}
	return nil
}

func (t *transport) dialer() (func(ctx context.Context, network, address string) (net.Conn, error), error) {
	plain := &net.Dialer{Timeout: dialTimeout}
	if !t.encrypted {
		return plain.DialContext, nil
	}
	config, err := t.certificates.Client()
	config.ServerName = t.serverName
	return (&tls.Dialer{NetDialer: plain, Config: config}).DialContext, err
}
