package protocol

import (
	"fmt"
	"time"
)

// The limits on a connection that has yet to log in.
const (
	guestRequestBytes = 8 << 10
	guestArguments    = 16
)

var errGuestRequest = codedError(fmt.Sprintf("%s Until then, a request must be well formed, with at most %d words and %d KiB",
	errNoLogin, guestArguments, guestRequestBytes>>10))

// followLogin sets the limits for what the connection sends next.
func (c *connection) followLogin() {
	p, limits := &c.parser, &c.session.server.limits
	switch isGuest := c.session.user == guest; {
	case isGuest == p.OneAtATime:
	case isGuest:
		p.OneAtATime, p.MaxBytes, p.MaxArguments = true, guestRequestBytes, guestArguments
		c.loginTimer = time.AfterFunc(limits.StallTimeout, c.session.kill)
	default:
		p.OneAtATime, p.MaxBytes, p.MaxArguments = false, limits.RequestBytes, limits.Arguments
		c.loginTimer.Stop()
	}
}
