package protocol

import (
	"errors"

	"github.com/ffkv/ffkv/engine/memory"
	"github.com/ffkv/ffkv/protocol/resp"
)

// batch is the requests of one read. The loop may take its first steps, and leave the rest to the connection's goroutine.
type batch struct {
	commands []resp.Command // that have yet to run
	next     step
	// failure ends the connection at once, and malformed after the commands.
	failure, malformed error
	// more requests may have been read, which are parsed under the limits that these leave.
	more bool
}

type step uint8

const (
	noBatch step = iota
	executeStep
	replyStep
	roomStep // waits until the client has taken enough replies, and chooses what follows
)

func (c *connection) serveOneRead() error {
	n, err := c.read()
	if errors.Is(err, errPeerGone) || errors.Is(err, errUnreadReplies) {
		return err
	}
	c.startRead(n, err)
	return c.finishRead()
}

// startRead locks busy, and takes the bytes that have been read, or the reason why no more can be.
func (c *connection) startRead(n int, err error) {
	if c.busy.Lock(); err != nil {
		c.batch = batch{next: roomStep, failure: c.refuse(err)}
	} else {
		c.parse(n)
	}
}

// parse makes a batch even of no commands, since a read may have left TLS with records of its own to send.
func (c *connection) parse(n int) {
	commands, err := c.parser.Parse(n)
	if err != nil && c.parser.OneAtATime {
		err = errGuestRequest
	}
	c.batch = batch{commands: commands, next: executeStep, malformed: err, more: c.parser.OneAtATime && len(commands) > 0}
	c.session.heavy = n >= heavyBytes
}

func (c *connection) execute(onlyLight bool) {
	c.batch.commands, c.batch.next = c.session.execute(c.batch.commands, onlyLight), replyStep
	c.session.publish()
}

// reply takes the result of waiting for the log.
func (c *connection) reply(err error) {
	s := c.session
	if c.batch.next = roomStep; err != nil {
		// None of these replies holds.
		s.out.Buf = s.out.Buf[:0]
		c.batch.failure = c.refuse(err)
		return
	}
	c.sendReplies()
	s.noteLatency()
	c.noteMemory()
}

// finishRead takes the steps that are left, and unlocks busy.
func (c *connection) finishRead() error {
	defer c.endRead()
	for b := &c.batch; b.failure == nil; {
		if b.next == executeStep {
			c.execute(false)
		}
		if b.next == replyStep {
			c.reply(c.session.db.Wait())
			continue
		}
		switch err := c.waitForRoom(); {
		case err != nil || c.session.ended():
			return err
		case len(b.commands) > 0:
			b.next = executeStep
		case b.malformed != nil:
			return c.refuse(b.malformed)
		case b.more:
			c.followLogin()
			c.parse(0)
		default:
			if c.followLogin(); c.shouldTrim() {
				c.trim()
				c.noteMemory()
			}
			return nil
		}
	}
	return c.batch.failure
}

func (c *connection) shouldTrim() bool {
	return c.holdsMemory && !c.session.server.memory.Fits(memory.Data, 0)
}

func (c *connection) endRead() {
	c.looped.score(c.session.heavy)
	c.batch = batch{}
	c.busy.Unlock()
}
