package protocol

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"slices"

	"github.com/ffkv/ffkv/protocol/password"
)

// Access says who may use a server. It must not change once a server has it.
type Access struct {
	// Users have names of their own. With none, every client may do everything.
	Users []*User
	// TLS is for [Server.ServeTLS].
	TLS *tls.Config
}

// credentials are what a connection has shown.
type credentials struct {
	// anonymous is for one that opened when there were no users.
	anonymous bool
	name      string // of its user, or empty
	password  password.Hash

	encrypted    bool
	certificates []*x509.Certificate
}

func (a *Access) user(name string) *User {
	if i := slices.IndexFunc(a.Users, func(u *User) bool { return u.rules.Name == name }); i >= 0 {
		return a.Users[i]
	}
	return nil
}

// admit returns the user of an open connection, unless its credentials no longer hold.
func (a *Access) admit(c credentials) (_ *User, ok bool) {
	switch user := a.user(c.name); {
	case c.encrypted && !a.trusts(c.certificates):
	case len(a.Users) == 0:
		return nil, true
	case c.name == "":
		return guest, !c.anonymous
	case user != nil && slices.Contains(user.rules.Passwords, c.password):
		return user, true
	}
	return guest, false
}

// trusts repeats the check of a handshake.
func (a *Access) trusts(chain []*x509.Certificate) bool {
	if a.TLS.ClientAuth != tls.RequireAndVerifyClientCert {
		return true
	}
	if len(chain) == 0 {
		return false
	}
	opts := x509.VerifyOptions{Roots: a.TLS.ClientCAs, Intermediates: x509.NewCertPool(), KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
	for _, certificate := range chain[1:] {
		opts.Intermediates.AddCert(certificate)
	}
	_, err := chain[0].Verify(opts)
	return err == nil
}

// Access is the one that holds now.
func (s *Server) Access() Access { return *s.access.Load() }

// SetAccess applies to every command that starts after it. It closes the connections
// whose user, password or certificate no longer holds, and says how many. An error
// changes nothing. Calls must not overlap.
func (s *Server) SetAccess(a Access) (closed int, err error) {
	switch old := s.access.Load(); {
	case len(a.Users) == 0 && len(old.Users) > 0:
		// A file that is half written must not open the server to everyone.
		return 0, errors.New("no user is left, and it takes a restart to run with none")
	case (a.TLS == nil) != (old.TLS == nil):
		return 0, errors.New("it takes a restart to turn TLS on or off")
	case old.TLS != nil && a.TLS.ClientAuth < old.TLS.ClientAuth:
		return 0, errors.New("it takes a restart to stop requiring client certificates")
	}
	open := s.sessions() // Any that is missed here ends before its next command.
	s.access.Store(&a)
	for _, other := range open {
		if _, ok := a.admit(other.state().credentials); !ok {
			other.kill()
			closed++
		}
	}
	return closed, nil
}

// followAccess comes before each command, and so never within an EXEC.
func (s *session) followAccess() {
	if a := s.server.access.Load(); a != s.access {
		s.adopt(a)
	}
}

func (s *session) adopt(a *Access) {
	user, ok := a.admit(s.credentials)
	if s.access, s.user = a, user; !ok {
		s.kill()
	}
}
