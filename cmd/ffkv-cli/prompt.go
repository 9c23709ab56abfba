package main

import (
	"cmp"
	"errors"
	"io"
	"regexp"
	"strings"

	"github.com/peterh/liner"

	"github.com/ffkv/ffkv/protocol/resp"
)

// prompt is commands from a person. After a lost connection it makes a new one for
// the next command, with the same login, protocol and database.
type prompt struct {
	*shell
	inTransaction bool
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
	if cmp.Or(p.db, "0") != "0" {
		label += "[" + p.db + "]"
	}
	if p.inTransaction {
		label += "(TX)"
	}
	return label + "> "
}

func (p *prompt) run(command []string) error {
	name := strings.ToUpper(command[0])
	endsTransaction := name == "EXEC" || name == "DISCARD" || name == "RESET"
	switch {
	case p.showHelp(command):
		return nil
	case p.conn == nil && p.inTransaction:
		// Lines that were pasted must not run one by one.
		p.inTransaction = !endsTransaction
		return errors.New("not run: the transaction was lost with the connection, and DISCARD ends it")
	}
	reply, err := p.do(command)
	if p.inTransaction = p.inTransaction && !endsTransaction; err != nil {
		return err
	}
	if p.show(reply); reply.Type == resp.Error || p.inTransaction {
		return nil
	}
	switch name {
	case "MULTI":
		p.inTransaction = true
	case "AUTH":
		p.login = command[1:]
	case "SELECT", "HELLO", "EXEC", "RESET":
		return p.askForState()
	}
	return nil
}

var stateOfClient = regexp.MustCompile(` db=(\d+) .* resp=(\d)`)

func (p *prompt) askForState() error {
	info, err := p.do([]string{"CLIENT", "INFO"})
	if state := stateOfClient.FindStringSubmatch(info.Text); state != nil {
		p.db, p.resp3 = state[1], state[2] == "3"
	}
	return err
}
