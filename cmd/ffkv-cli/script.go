package main

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/ffkv/ffkv/cmd/internal/items"
	"github.com/ffkv/ffkv/protocol/resp"
)

// script is commands from a stream, one a line. Those that have arrived are sent together.
type script struct {
	*shell
	sent    []scriptLine // that have had no reply
	refused bool
}

type scriptLine struct {
	number  int
	command []string
}

// runScript goes on after an error reply, as redis-cli does, unless the next lines
// would then do something else than they say. It stops at any other failure.
func (s *shell) runScript(r io.Reader) error {
	sc, lines, more := script{shell: s}, bufio.NewScanner(items.Text(r)), false
	lines.Buffer(nil, resp.MaxRequestBytes)
	lines.Split(func(data []byte, atEOF bool) (n int, line []byte, err error) {
		n, line, err = bufio.ScanLines(data, atEOF && lines.Err() == nil)
		more = bytes.IndexByte(data[n:], '\n') >= 0
		return n, line, err
	})
	var err error
	for number := 1; err == nil && lines.Scan(); number++ {
		command, ok := resp.SplitLine(lines.Text())
		if isFarewell(command) {
			break
		}
		if !ok {
			// Going on could commit a transaction without this line.
			err = fmt.Errorf("line %d has unbalanced quotes, so it and the lines after it were not run", number)
		} else if err = sc.run(number, command); err == nil && !more {
			err = sc.finish()
		}
	}
	if err = cmp.Or(sc.finish(), err, lines.Err()); err != nil {
		return err
	}
	if sc.inTransaction {
		return errors.New("the input ends after MULTI with no EXEC, so those commands were not run")
	}
	if sc.refused {
		return errReported
	}
	return nil
}

func (sc *script) run(number int, command []string) error {
	switch {
	case len(command) == 0:
		return nil
	case isHelp(command):
		defer sc.showHelp(command)
		return sc.finish()
	}
	if err := sc.send(command); err != nil {
		return fmt.Errorf("line %d: %w", number, err)
	}
	if sc.sent = append(sc.sent, scriptLine{number, command}); setsTheScene(command) {
		return sc.finish()
	}
	return nil
}

func setsTheScene(command []string) bool { return isOneOf(command, "SELECT", "MULTI", "WATCH") }

// finish shows the replies that are owed.
func (sc *script) finish() error {
	sent := sc.sent
	sc.sent = sc.sent[:0]
	for _, line := range sent {
		if sc.conn == nil {
			return fmt.Errorf("line %d: the server has stopped", line.number)
		}
		reply, err := sc.receive(line.command)
		if errors.Is(err, errNoReply) {
			return fmt.Errorf("lines %d to %d: %w", line.number, sent[len(sent)-1].number, err)
		}
		switch err := sc.showData(reply); {
		case err != nil && setsTheScene(line.command):
			return fmt.Errorf("line %d: %w; the lines after it were not run", line.number, err)
		case err != nil:
			_ = sc.stdout.Flush() // It keeps the error.
			warn(fmt.Sprintf("line %d: %v", line.number, err))
			sc.refused = true
		}
	}
	return sc.stdout.Flush()
}
