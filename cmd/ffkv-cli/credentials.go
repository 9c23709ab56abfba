package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/pflag"
	"golang.org/x/term"
)

// The password of one server never goes to another, so a migration's target has its own variable.
const (
	passwordVariable       = "FFKVCLI_AUTH"
	targetPasswordVariable = "FFKVCLI_TO_AUTH"
)

var loginFlags = []string{"user", "pass", "askpass"}

// credentials have no password if there is to be no login.
type credentials struct{ user, password string }

// settleCredentials lets an option win over a URL, and that over the environment.
func (c *credentials) settleCredentials(flags *pflag.FlagSet) (err error) {
	c.user = cmp.Or(flags.Lookup("user").Value.String(), c.user)
	c.password = cmp.Or(flags.Lookup("pass").Value.String(), c.password)
	if ask, _ := flags.GetBool("askpass"); ask { // It is a switch.
		if c.password, err = askForPassword("Password: "); err != nil {
			return err
		}
	}
	return c.complete(os.Getenv(passwordVariable), "with --askpass, or in "+passwordVariable)
}

func (c *credentials) complete(fallback, how string) error {
	if c.password = cmp.Or(c.password, fallback); c.password == "" && c.user != "" {
		return errors.New("the user needs a password: give it " + how)
	}
	return nil
}

// askForPassword works also when standard input and output carry data.
func askForPassword(prompt string) (string, error) {
	keyboard := os.Stdin
	if !isTerminal(keyboard) {
		var err error
		if keyboard, err = os.Open("/dev/tty"); err != nil {
			return "", fmt.Errorf("there is no terminal to ask for a password on: %w", err)
		}
		defer keyboard.Close() //nolint:errcheck // It is open only for reading.
	}
	// In raw mode Ctrl-C is a key, and so cannot leave the terminal without its echo.
	usual, err := term.MakeRaw(int(keyboard.Fd()))
	if err != nil {
		return "", err
	}
	text, err := term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{keyboard, os.Stderr}, "").ReadPassword(prompt)
	if errors.Is(err, io.EOF) {
		err = errInterrupted
	}
	return text, errors.Join(err, term.Restore(int(keyboard.Fd()), usual))
}
