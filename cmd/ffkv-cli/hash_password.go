package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"
	"unicode/utf8"

	encodings "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/ffkv/ffkv/protocol/password"
)

var hashPasswordVerb = verb{
	name: "hash-password", summary: "Hash a password for a user in the daemon's configuration",
	details: "It asks twice on a terminal, and otherwise takes the one line of standard input.\nEach run gives another hash, and any of them will do.",
	example: "hash-password < password.txt",
	declare: plain(hashPassword),
}

type hashReport struct {
	Hash string `json:"hash"`
}

func (r hashReport) String() string { return r.Hash }

func hashPassword(_ context.Context, o *options, _ []string) error {
	text, err := readNewPassword()
	// Each of these would give a hash of something else than what clients will send.
	switch {
	case err != nil:
		return err
	case text == "":
		return errors.New("the password is empty")
	case len(text) > password.MaxBytes:
		return fmt.Errorf("a password is at most %d bytes", password.MaxBytes)
	case strings.ContainsFunc(text, unicode.IsControl), strings.ContainsRune(text, utf8.RuneError):
		return errors.New("a password is one line of UTF-8, with no control characters")
	case text != strings.TrimSpace(text):
		return errors.New("the password starts or ends with a space")
	}
	o.report(hashReport{password.New(text, password.Rounds).String()})
	return nil
}

func readNewPassword() (string, error) {
	if !isTerminal(os.Stdin) {
		text, err := io.ReadAll(io.LimitReader(transform.NewReader(os.Stdin, encodings.BOMOverride(transform.Nop)), 2*password.MaxBytes))
		return strings.TrimRight(string(text), "\r\n"), err
	}
	answers, err := askForPasswords("New password: ", "Again: ")
	if err != nil {
		return "", err
	}
	if answers[0] != answers[1] {
		return "", errors.New("the two differ")
	}
	return answers[0], nil
}
