package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/ffkv/ffkv/protocol"
	"github.com/ffkv/ffkv/protocol/resp"
)

// shell runs the user's own commands, on a connection that it makes for the first.
type shell struct {
	*options
	conn          *connection
	inTransaction bool
}

func (s *shell) connect(command []string) (err error) {
	switch {
	case s.conn != nil:
	case s.dir != "":
		s.conn, err = s.openFor(context.Background(), command)
	default:
		s.conn, err = s.dial(context.Background())
	}
	return err
}

func (s *shell) disconnect() {
	if s.conn != nil {
		s.conn.close()
		s.conn, s.inTransaction = nil, false
	}
}

// send queues a command, for the next receive.
func (s *shell) send(command []string) error {
	err := s.connect(command)
	if err == nil {
		s.conn.Requests.Command(command...)
	}
	return err
}

// receive returns the reply to the oldest command that has had none, and shows any pushes before it.
func (s *shell) receive(command []string) (reply resp.Value, err error) {
	for err = s.conn.Flush(); err == nil; s.show(reply) {
		if reply, err = s.conn.Receive(); reply.Type != resp.Push {
			break
		}
	}
	if err != nil {
		if s.disconnect(); errors.Is(err, io.EOF) && isOneOf(command, "SHUTDOWN") {
			return resp.Value{Type: resp.Simple, Text: "OK"}, nil // The end of the connection is its reply.
		}
		return reply, fmt.Errorf("%w: %w", errNoReply, err)
	}
	if len(command) == 1 && isOneOf(command, "MULTI", "EXEC", "DISCARD", "RESET") {
		s.inTransaction = isOneOf(command, "MULTI")
	}
	if reply.Type == resp.Bulk && protocol.Describe(command).RepliesWithText {
		reply.Type = resp.Verbatim // RESP2 cannot say so.
	}
	return reply, nil
}

func (s *shell) do(command []string) (resp.Value, error) {
	if err := s.send(command); err != nil {
		return resp.Value{}, err
	}
	return s.receive(command)
}

func (s *shell) show(reply resp.Value) {
	switch {
	case s.json:
		s.print(formatJSON(reply) + "\n")
	case s.raw:
		s.print(formatRaw(reply))
	default:
		s.print(formatHuman(reply, "") + "\n")
	}
}

// showData leaves out a reply that is an error and nothing else, except as JSON,
// so that a script never takes it for data. It returns any error in the reply.
func (s *shell) showData(reply resp.Value) error {
	if s.json || reply.Type != resp.Error {
		s.show(reply)
	}
	return reply.Err()
}

func (s *shell) runOne(command []string) error {
	if isHelp(command) {
		s.showHelp(command)
		return nil
	}
	if help := protocol.Describe(command); help.NeedsServer && s.dir != "" {
		return fmt.Errorf("%s needs a server that outlives the command: give all the commands on standard input, or start ffkv and use -p", help.Name)
	}
	if s.lastArgument {
		last, err := io.ReadAll(io.LimitReader(os.Stdin, resp.MaxRequestBytes+1))
		if len(last) > resp.MaxRequestBytes {
			err = fmt.Errorf("standard input is over the limit of %d MiB a request", resp.MaxRequestBytes>>20)
		}
		if command = append(command, string(last)); err != nil {
			return err
		}
	}
	reply, err := s.do(command)
	if problem, ok := errors.AsType[resp.ReplyError](err); ok {
		reply = resp.Value{Type: resp.Error, Text: string(problem)}
	} else if err != nil {
		return err
	}
	return s.showData(reply)
}

func isOneOf(command []string, names ...string) bool {
	return len(command) > 0 && slices.Contains(names, strings.ToUpper(command[0]))
}

func isFarewell(command []string) bool { return len(command) == 1 && isOneOf(command, "QUIT", "EXIT") }
