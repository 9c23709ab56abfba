package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/peterh/liner"

	"github.com/ffkv/ffkv/protocol/resp"
)

// prompt is commands from a person.
type prompt struct {
	*shell
	// lost holds commands back: lines that were pasted may depend on a SELECT,
	// MULTI or WATCH that went with the connection.
	lost bool
}

func (s *shell) runPrompt() error {
	// The editor has the terminal only while it reads, so that a signal leaves it usable.
	usual, err := liner.TerminalMode()
	if err != nil {
		return err
	}
	editor := liner.NewLiner()
	defer editor.Close() //nolint:errcheck // It only resets the terminal.
	editing, err := liner.TerminalMode()
	editor.SetCtrlCAborts(true)
	editor.SetTabCompletionStyle(liner.TabPrints)
	editor.SetCompleter(complete)
	p, history := prompt{shell: s}, openHistory(editor)
	for err == nil {
		var line string
		if err = editing.ApplyMode(); err == nil {
			line, err = editor.Prompt(p.label())
		}
		command, balanced := resp.SplitLine(line)
		switch err = cmp.Or(err, usual.ApplyMode()); {
		case errors.Is(err, liner.ErrPromptAborted):
			err = nil
		case errors.Is(err, io.EOF), isFarewell(command):
			return nil
		case err == nil && (len(command) > 0 || !balanced):
			if history.add(line); !balanced {
				warn("unbalanced quotes")
			} else if err := p.run(command); err != nil {
				warn(err.Error())
			}
			err = s.stdout.Flush()
		}
	}
	return err
}

func (p *prompt) label() string {
	label := defuse(p.where())
	if p.database() != "0" {
		label += "[" + p.db + "]"
	}
	if p.inTransaction {
		label += "(TX)"
	}
	return label + "> "
}

func (p *prompt) run(command []string) error {
	switch {
	case isHelp(command):
		p.showHelp(command)
		return nil
	case len(command) == 1 && isOneOf(command, "CONNECT"):
		p.disconnect()
		p.lost, command = false, []string{"PING"}
	case p.lost:
		return errors.New("not run: the connection is lost, with any transaction; type connect for a new one")
	}
	reply, err := p.do(command)
	if err == nil {
		p.show(reply)
	}
	switch {
	case err != nil || reply.Type == resp.Error || p.inTransaction:
	case isOneOf(command, "AUTH"):
		p.credentials = credentials{user: strings.Join(command[1:len(command)-1], ""), password: command[len(command)-1]}
	case isOneOf(command, "SELECT", "HELLO", "EXEC", "RESET"):
		err = p.askForState()
	}
	if p.lost = errors.Is(err, errNoReply) || err != nil && p.dir == ""; p.lost {
		return fmt.Errorf("%w; type connect for a new connection", err)
	}
	return err
}

var stateOfClient = regexp.MustCompile(` db=(\d+) .* resp=(\d)`)

// askForState notes what a new connection must be given.
func (p *prompt) askForState() error {
	info, err := p.do([]string{"CLIENT", "INFO"})
	if state := stateOfClient.FindStringSubmatch(info.Text); state != nil {
		p.db, p.resp3 = state[1], state[2] == "3"
	}
	return err
}
