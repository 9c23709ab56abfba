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
type credentials struct {
	user, password string
	// loneWord says that the password is all of a URL's login, and so may have been meant as a user.
	loneWord bool
}

// settleCredentials lets an option win over a URL, and that over the environment.
func (c *credentials) settleCredentials(flags *pflag.FlagSet) error {
	given := flags.Lookup("pass").Value.String()
	if ask, _ := flags.GetBool("askpass"); ask { // It is a switch.
		answers, err := askForPasswords("Password: ")
		if err != nil {
			return err
		}
		given = answers[0]
	}
	c.user, c.password = cmp.Or(flags.Lookup("user").Value.String(), c.user), cmp.Or(given, c.password)
	return c.complete(cmp.Or(given, os.Getenv(passwordVariable)), "with --askpass, or in "+passwordVariable)
}

// complete takes the password from outside the URL, if there is one.
func (c *credentials) complete(outside, how string) error {
	switch c.password = cmp.Or(c.password, outside); {
	case c.loneWord && outside != "":
		return errors.New("the word before a URL's @ is a password, and there is another: write USER:@ for a user, or :PASSWORD@")
	case c.password == "" && c.user != "":
		return errors.New("the user needs a password: give it " + how)
	}
	return nil
}

// askForPasswords works also when standard input and output carry data.
func askForPasswords(prompts ...string) (answers []string, err error) {
	keyboard := os.Stdin
	if !isTerminal(keyboard) {
		if keyboard, err = os.Open("/dev/tty"); err != nil {
			return nil, fmt.Errorf("there is no terminal to ask for a password on: %w", err)
		}
		defer keyboard.Close() //nolint:errcheck // It is open only for reading.
	}
	// In raw mode Ctrl-C is a key, and so cannot leave the terminal without its echo.
	usual, err := term.MakeRaw(int(keyboard.Fd()))
	if err != nil {
		return nil, err
	}
	terminal := term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{keyboard, os.Stderr}, "")
	answers = make([]string, len(prompts))
	for i := 0; i < len(prompts) && err == nil; i++ {
		answers[i], err = terminal.ReadPassword(prompts[i])
	}
	if errors.Is(err, io.EOF) {
		err = errInterrupted
	}
	return answers, errors.Join(err, term.Restore(int(keyboard.Fd()), usual))
}
