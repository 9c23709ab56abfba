package integration

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"github.com/ffkv/ffkv/protocol/resp"
)

var soakTime = flag.Duration("soak", 4*time.Second, "how long the soak lasts; from a minute on, it also checks that use stays flat")

const soakConnections, soakSamples = 200, 40

var soakMeasures = [...]string{"resident bytes", "used_memory", "goroutines", "descriptors", "disk bytes"}

type soakSample [len(soakMeasures)]float64

func (d *daemon) sample(dir string) (s soakSample) {
	conn := d.dial()
	defer conn.Close()
	info, err := resp.NewClient(conn).Do("INFO")
	noError(d.t, err)
	field := func(name string) float64 {
		value, err := strconv.ParseFloat(regexp.MustCompile(name + `:(\d+)`).FindStringSubmatch(info.Text)[1], 64)
		noError(d.t, err)
		return value
	}
	process, err := procfs.NewProc(d.cmd.Process.Pid)
	noError(d.t, err)
	status, statusErr := process.NewStatus()
	descriptors, err := process.FileDescriptorsLen()
	noError(d.t, errors.Join(statusErr, err))
	s = soakSample{float64(status.VmRSS), field("used_memory"), field("ffkv_goroutines"), float64(descriptors)}
	_ = filepath.Walk(dir, func(_ string, file fs.FileInfo, err error) error { // Files come and go.
		if err == nil {
			s[4] += float64(file.Size())
		}
		return nil
	})
	return s
}

// soakClient works on a bounded set of keys, so whatever keeps growing is a leak.
type soakClient struct {
	*resp.Client
	conn   net.Conn
	random *rand.Rand
	calls  *atomic.Int64
}

func (c *soakClient) key(prefix string, count int) string {
	return prefix + strconv.Itoa(c.random.IntN(count))
}

func (c *soakClient) command() []string {
	items := words("i", c.random.IntN(200), 100)
	all := [][]string{
		append([]string{"BF.MADD", c.key("bloom", 20)}, items...), append([]string{"BF.MEXISTS", c.key("bloom", 20)}, items...),
		append([]string{"CF.INSERTNX", c.key("cuckoo", 20), "ITEMS"}, items...), {"CF.DEL", c.key("cuckoo", 20), items[0]},
		{"SET", c.key("string", 5000), strings.Repeat("v", c.random.IntN(1<<c.random.IntN(15))), "PX", "5000"}, {"GET", c.key("string", 5000)},
		append([]string{"HSET", c.key("hash", 20)}, items...), append([]string{"HDEL", c.key("hash", 20)}, items...),
		append([]string{"SADD", c.key("set", 20)}, items...), {"SPOP", c.key("set", 20), "80"},
		{"INCR", c.key("counter", 100)}, {"SCAN", "0"},
	}
	if c.random.IntN(200) == 0 {
		all = [][]string{{"DEL", c.key("bloom", 20), c.key("cuckoo", 20)}, {"COPY", c.key("hash", 20), c.key("copy", 5), "REPLACE"}}
	}
	return all[c.random.IntN(len(all))]
}

// pipeline fails on an error reply too.
func (c *soakClient) pipeline(pause time.Duration, commands ...[]string) (last resp.Value, err error) {
	for _, command := range commands {
		c.Requests.Command(command...)
	}
	err = c.Flush()
	for i := 0; i < len(commands) && err == nil; c.calls.Add(1) {
		time.Sleep(pause)
		if last, err = c.Receive(); err == nil && last.Type != resp.Push {
			if err, i = last.Err(), i+1; err != nil && err.Error() == "ERR not found" { // So says CF.DEL of a missing key.
				err = nil
			}
		}
	}
	return last, err
}

func (c *soakClient) mixed(n int) (commands [][]string) {
	for range n {
		commands = append(commands, c.command())
	}
	return commands
}

// visit is one connection's life. Several end in the middle of something.
func (c *soakClient) visit(role int) (err error) {
	switch role % 20 {
	case 0:
		_, err = c.pipeline(50*time.Millisecond, forEach(strings.Fields(strings.Repeat("large ", 20)), "GET")...)
	case 1:
		c.Requests.Command("GET", "large")
		_, err = c.pipeline(0, append(one("WATCH", "large"), append(one("MULTI"), c.mixed(10)...)...)...)
		_, _ = fmt.Fprintf(c.conn, "*2\r\n$3\r\nGET\r\n$1000000\r\n%0100000d", 0) // The server may hang up first.
	case 2:
		_, err = fmt.Fprint(c.conn, strings.Repeat("GET large\r\n", 20))
	case 3:
		err = c.transfer()
	case 4:
		if _, err = c.pipeline(0, []string{"FFKV.EXPORT", "START"}, []string{"FFKV.EXPORT", "NEXT"}); err != nil && strings.Contains(err.Error(), "max_exports") {
			err = nil
		}
	case 5:
		_, err = c.pipeline(0, append([][]string{{"HELLO", "3"}, {"CLIENT", "TRACKING", "ON"}}, c.mixed(200)...)...)
	default:
		for i := 0; i < 20 && err == nil; i++ {
			_, err = c.pipeline(0, append(append(append(one("MULTI"), c.mixed(3)...), one("EXEC")...), c.mixed(1<<c.random.IntN(6))...)...)
			time.Sleep(20 * time.Millisecond)
		}
	}
	return err
}

// transfer copies a filter by a dump and a load, or walks away from both.
func (c *soakClient) transfer() error {
	dest := fmt.Sprint("loaded", c.random.Uint64())
	for iterator := "0"; c.random.IntN(8) > 0; {
		page, err := c.pipeline(0, []string{"BF.SCANDUMP", "bloom", iterator})
		if err != nil {
			return err
		}
		if iterator = page.Elements[0].Text; iterator == "0" {
			break
		}
		if _, err := c.pipeline(0, []string{"BF.LOADCHUNK", dest, iterator, page.Elements[1].Text}); err != nil {
			return err
		}
	}
	_, err := c.pipeline(0, []string{"DEL", dest}, append([]string{"BF.MADD", "bloom"}, words("i", c.random.IntN(1000), 100)...))
	return err
}

func TestSoak(t *testing.T) {
	dir := t.TempDir()
	cmd := exec.CommandContext(t.Context(), filepath.Join(binDir, "ffkv"), "--bind", "127.0.0.1:0", "--data-dir", dir,
		"--checkpoint-wal-bytes", "16MiB", "--checkpoint-interval", "2s", "--transfer-timeout", "10s", "--stall-timeout", "10s", "--max-memory", "2GiB")
	d := launch(t, cmd)
	before, c := d.sample(dir), d.client(2)
	noError(t, send(t, c, []string{"BF.RESERVE", "bloom", "0.001", "1000000"}, []string{"SET", "large", strings.Repeat("v", 256<<10)}))
	noError(t, c.Close())
	soaking, stop := context.WithTimeout(t.Context(), *soakTime)
	defer stop()
	var clients sync.WaitGroup
	var calls, visits atomic.Int64
	for role := range soakConnections {
		clients.Go(func() {
			for random := rand.New(rand.NewPCG(uint64(role), 0)); soaking.Err() == nil; visits.Add(1) {
				conn, err := net.Dial("tcp", d.address)
				if err == nil {
					err = (&soakClient{resp.NewClient(conn), conn, random, &calls}).visit(role)
					time.Sleep(300 * time.Millisecond)
					_ = conn.Close()
				}
				if err != nil {
					t.Errorf("client %d: %v", role, err)
					stop()
				}
			}
		})
	}
	var quarters [4]soakSample
	for i := 0; i < soakSamples && soaking.Err() == nil; i++ {
		for measure, value := range d.sample(dir) {
			quarters[4*i/soakSamples][measure] += 4 * value / soakSamples
		}
		time.Sleep(*soakTime / (soakSamples + 2))
	}
	clients.Wait()
	t.Logf("%d commands on %d connections, and %d checkpoints", calls.Load(), visits.Load(), strings.Count(d.logged(), "checkpoint: keys"))
	for measure, name := range soakMeasures {
		t.Logf("%s, the mean of each quarter: %.0f %.0f %.0f %.0f", name, quarters[0][measure], quarters[1][measure], quarters[2][measure], quarters[3][measure])
		if *soakTime >= time.Minute && quarters[3][measure] > 1.2*quarters[1][measure] {
			t.Errorf("%s grew", name)
		}
	}
	eventually(t, "the goroutines and sockets of the clients were gone", func() bool {
		after := d.sample(dir)
		tables, _ := filepath.Glob(dir + "/checkpoint/*.sst") // The pattern is sound.
		return after[2] <= before[2]+2 && after[3] <= before[3]+2+float64(len(tables))
	})
}
