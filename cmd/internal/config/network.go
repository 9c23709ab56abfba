package config

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"strconv"

	"github.com/spf13/pflag"

	"github.com/ffkv/ffkv/cmd/internal/certs"
	"github.com/ffkv/ffkv/protocol"
)

// Network says where the daemon listens, and for whom.
type Network struct {
	// Bind, UnixSocket and MetricsBind are empty for none.
	Bind, UnixSocket, MetricsBind string
	UnixSocketMode                fs.FileMode
	AllowRemoteWithoutUsers       bool
	TLS                           certs.Files
	Users                         []*protocol.User
}

func (n *Network) declare(flags *pflag.FlagSet) {
	declare(flags, &n.Bind, "bind", "HOST:PORT", net.JoinHostPort(protocol.DefaultHost, protocol.DefaultPort),
		"address to listen on, or none", parseAddress)
	flags.BoolVar(&n.AllowRemoteWithoutUsers, "allow-remote-without-users", false,
		"bind beyond loopback with no users, so that anyone who can reach the port can read and delete every key")
	flags.StringVar(&n.TLS.Cert, "tls-cert-file", "", "serve only TLS on that address, with the certificate in this `FILE`")
	flags.StringVar(&n.TLS.Key, "tls-key-file", "", "`FILE` of the certificate's private key")
	flags.StringVar(&n.TLS.Authorities, "tls-client-ca-file", "", "require of clients a certificate from an authority in this `FILE`")
	flags.StringVar(&n.UnixSocket, "unix-socket", "", "also listen on a Unix socket at this `PATH`")
	declare(flags, &n.UnixSocketMode, "unix-socket-mode", "OCTAL", "0600", "permissions of the socket", parseMode)
	declare(flags, &n.MetricsBind, "metrics-bind", "HOST:PORT", "none", "address for /metrics, /healthz and /readyz over HTTP", parseAddress)
}

// Access reads the certificates.
func (n *Network) Access() (a protocol.Access, err error) {
	switch a.Users = n.Users; {
	case n.TLS == certs.Files{}:
	case n.TLS.Cert == "" || n.TLS.Key == "":
		err = errors.New("TLS needs both tls_cert_file and tls_key_file")
	default:
		a.TLS, err = n.TLS.Server()
	}
	return a, err
}

// Address resolves Bind, and refuses one that is not safe. It is nil for none.
func (n *Network) Address() (*net.TCPAddr, error) {
	if n.Bind == "" && n.UnixSocket == "" {
		return nil, errors.New("bind is none, and there is no unix_socket")
	} else if n.Bind == "" {
		return nil, nil
	}
	address, err := net.ResolveTCPAddr("tcp", n.Bind)
	if err == nil && !address.IP.IsLoopback() && len(n.Users) == 0 && !n.AllowRemoteWithoutUsers {
		err = fmt.Errorf("%s is beyond loopback and there are no users, so anyone who can reach it could read and delete every key: "+
			"add a user (see docs/security.md), or set allow_remote_without_users", n.Bind)
	}
	return address, err
}

func parseAddress(text string) (string, error) {
	if text == "none" {
		return "", nil
	}
	_, port, _ := net.SplitHostPort(text) // An error leaves no port.
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return "", errors.New("want an address like 127.0.0.1:6382, or none")
	}
	return text, nil
}

func parseMode(text string) (fs.FileMode, error) {
	mode, err := strconv.ParseUint(text, 8, 9)
	if err != nil {
		return 0, errors.New("want permissions in octal, like 0660")
	}
	return fs.FileMode(mode), nil
}
