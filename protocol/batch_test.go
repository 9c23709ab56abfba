package protocol

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/ffkv/ffkv/engine"
)

// repeater is a client that costs nothing: each read gives the same requests.
type repeater struct {
	net.Conn
	requests string
}

func (r repeater) Read(space []byte) (int, error) { return copy(space, r.requests), nil }

// BenchmarkBatch is the server's work for one read, without the kernel's.
func BenchmarkBatch(b *testing.B) {
	const set, get, add = "*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$1\r\nv\r\n", "*2\r\n$3\r\nGET\r\n$1\r\nk\r\n", "*3\r\n$6\r\nBF.ADD\r\n$1\r\nf\r\n$1\r\na\r\n"
	for _, load := range [][2]string{{"one", add}, {"mixed32", strings.Repeat(set+get+add+get, 8)}} {
		for _, metrics := range []prometheus.Registerer{nil, prometheus.NewRegistry()} {
			e, err := engine.Open(engine.Options{})
			if err != nil {
				b.Fatal(err)
			}
			near, _ := net.Pipe()
			c := newConnection(NewServer(e, Options{Metrics: metrics}), repeater{near, load[1]})
			c.outbox.failed = true // It drops the replies.
			b.Run(fmt.Sprintf("%s/metrics=%v", load[0], metrics != nil), func(b *testing.B) {
				for b.Loop() {
					if err := c.serveOneRead(); err != nil {
						b.Fatal(err)
					}
				}
			})
			if err := e.Close(); err != nil {
				b.Fatal(err)
			}
		}
	}
}
