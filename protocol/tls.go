package protocol

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
)

// outboxConn lies under TLS, so that writing records never blocks either.
type outboxConn struct {
	net.Conn
	outbox *outbox
}

func (o outboxConn) Write(records []byte) (int, error) {
	o.outbox.send(records) // They are small, so it copies what it queues.
	return len(records), nil
}

// handshake puts TLS between the connection and its socket. It tells nothing of a
// client that leaves without a word, as a load balancer's probe does.
func (c *connection) handshake() error {
	s, config := c.session, c.session.access.TLS
	ctx, cancel := context.WithTimeout(s.server.stopping, s.server.limits.StallTimeout)
	defer cancel()
	secure := tls.Server(outboxConn{c.conn, c.outbox}, config)
	err := secure.HandshakeContext(ctx)
	if plain, ok := errors.AsType[tls.RecordHeaderError](err); ok && plain.Conn != nil {
		c.outbox.send([]byte("-ERR this port needs TLS\r\n"))
	}
	if errors.Is(err, io.EOF) || errors.Is(err, context.Canceled) {
		return errPeerGone
	} else if err != nil {
		return fmt.Errorf("no TLS handshake: %w", err)
	}
	c.busy.Lock()
	defer c.busy.Unlock()
	c.conn, s.credentials.encrypted, s.credentials.certificates = secure, true, secure.ConnectionState().PeerCertificates
	s.publish()
	return nil
}
