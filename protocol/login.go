package protocol

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/ffkv/ffkv/protocol/password"
)

const (
	// wrongPasswordDelay slows guessing, and hides whether the user exists.
	wrongPasswordDelay = 250 * time.Millisecond
	// loginPatience is how long a login waits for its turn.
	loginPatience = 30 * time.Second
)

var (
	errWrongPassword = codedError("WRONGPASS invalid username-password pair or user is disabled.")
	errHelloFirst    = codedError("NOAUTH HELLO must be called with the client already authenticated, or as HELLO protover AUTH username password")
)

// logIn leaves the connection with the user that it had, if it fails.
func (s *session) logIn(name, secret []byte) error {
	switch {
	case s.user == nil && string(name) == defaultUser: // As in a Redis with no users.
		return nil
	case s.user == nil:
		return errWrongPassword
	case s.executing:
		return errors.New("a transaction cannot log in")
	}
	server, delay := s.server, time.After(wrongPasswordDelay)
	user, hash, err := s.access.user(string(name)), password.Hash{}, password.ErrWrong
	shown := "(unknown)" // A name that is no user's may be a password.
	if user != nil {
		ctx, cancel := context.WithTimeout(server.stopping, loginPatience)
		defer cancel()
		host, _, _ := net.SplitHostPort(s.address) // Any lane will do for an address of another form.
		shown = user.name()
		hash, err = server.passwords.Check(ctx, fmt.Sprint(shown, host, s.failedLogin), user.rules.Passwords, secret)
	}
	if err == nil {
		s.user, s.credentials.name, s.credentials.password = user, user.name(), hash
		return nil
	}
	if !errors.Is(err, password.ErrWrong) {
		return errors.New("too many logins are waiting for their passwords to be checked: try again")
	}
	s.failedLogin = true
	server.strangers.Do(func() { server.opts.Logger.Warn("refused a login", "peer", s.address, "user", shown) })
	select {
	case <-delay:
	case <-server.stopping.Done():
	}
	return errWrongPassword
}

func (s *session) logOut() {
	if s.user != nil {
		s.user, s.credentials.name = guest, ""
	}
}

func auth(s *session, args [][]byte) error {
	switch {
	case len(args) == 2:
		return s.ok(s.logIn(args[0], args[1]))
	case s.user == nil:
		// ioredis goes on without a password after these words of Redis.
		return errors.New("AUTH <password> called without any password configured for the default user")
	}
	return s.ok(s.logIn([]byte(defaultUser), args[0]))
}
