package integration

import (
	"bufio"
	"net"
	"strings"
	"sync/atomic"
	"testing"
)

func TestCommandsFromStandardInput(t *testing.T) {
	onBothTargets(t, func(t *testing.T, target []string) {
		feed(t, "\ufeffSET a \"x y\\x00\"\r\n\r\nNOPE\nMULTI\nSELECT 1\nSET 'it\\'s' 2\nEXEC\nGET it's'\nGET \"it's\"", target...).
			require(t, outcome{"OK\nOK\nQUEUED\nQUEUED\nOK\nOK\n\n2\n", "line 3: ERR unknown command", 1})
		feed(t, "GET a\nMULTI\nDEL a\nSET b \"open\nEXEC\n", target...).require(t, outcome{"x y\x00\nOK\nQUEUED\n", "line 4 has unbalanced quotes", 2})
		feed(t, "SELECT 16\nDEL a\n", target...).require(t, outcome{"", "lines after it were not run", 1})
		feed(t, "MULTI\nDEL a\n", target...).require(t, outcome{"OK\nQUEUED\n", "no EXEC", 2})
		feed(t, "\xff\n", append(target, "-x", "APPEND", "a")...).require(t, outcome{stdout: "6\n"})
		feed(t, "GET a\rquit\rDEL a\r", append(target, "--json")...).require(t, outcome{stdout: `{"base64":"eCB5AP8K"}` + "\n"})
		feed(t, strings.Repeat("INCR n\n", 5000), target...).require(t, outcome{stdout: lines("", 5001)[2:]})
	})
}

// hangUpOnCommands is a server that takes a command and gives no reply.
func hangUpOnCommands(t *testing.T) (address string, commands *atomic.Int64) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	noError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	commands = new(atomic.Int64)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			if _, err := bufio.NewReader(conn).ReadString('!'); err == nil {
				commands.Add(1)
			}
			_ = conn.Close()
		}
	}()
	return listener.Addr().String(), commands
}

func TestAWriteWithNoReplyIsNotSentAgain(t *testing.T) {
	address, commands := hangUpOnCommands(t)
	runSteps(t, []string{"-u", "redis://" + address}, cliStep{"CF.ADD k a!", outcome{"", "may or may not have run", 2}})
	feed(t, "\nCF.ADD k a!\nCF.ADD k b\n", "-u", "redis://"+address).require(t, outcome{"", "lines 2 to 3: no reply", 2})
	if commands.Load() != 2 {
		t.Errorf("two runs made %d attempts", commands.Load())
	}
}
