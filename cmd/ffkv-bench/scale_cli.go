package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/dustin/go-humanize"

	"github.com/ffkv/ffkv/protocol/resp"
)

var lines = itemKind{"lines", func(dst []byte, i int) []byte { return fmt.Appendf(dst, "item:%019d", i) }}

func asLine(item []byte) []byte { return append(item, '\n') }

// writeItems makes a file of so many of the lines' items, each as encode gives it.
func writeItems(path string, count int, encode func(item []byte) []byte) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	out, item := bufio.NewWriter(file), make([]byte, 0, 2*usualItemBytes)
	for i := range count {
		_, _ = out.Write(encode(lines.append(item, i))) // Flush reports a failure.
	}
	return errors.Join(out.Flush(), file.Sync(), file.Close())
}

// loadingLines gives redis-cli its commands ready in RESP.
func loadingLines(capacity int) experiment {
	count := capacity / 2
	return experiment{
		[]figure{againstPeer(fmt.Sprintf("ffkv-cli load of %s lines, against redis-cli --pipe, s", humanize.Comma(int64(count))), 0.2)},
		everysec, true, func(ctx context.Context, s *server) ([]float64, error) {
			path, line := filepath.Join(s.dir, "items"), asLine
			load := exec.CommandContext(ctx, s.product.beside("ffkv-cli"), "-p", s.port, "load", bloom.key(), path)
			if s.product.name == peerName {
				var command resp.Writer
				load = exec.CommandContext(ctx, s.product.beside("redis-cli"), "-p", s.port, "--pipe")
				line = func(item []byte) []byte {
					command.Buf = command.Buf[:0]
					command.Command("BF.ADD", bloom.key(), string(item))
					return command.Buf
				}
			}
			if err := writeItems(path, count, line); err != nil {
				return nil, err
			}
			file, err := os.Open(path)
			if err != nil {
				return nil, err
			}
			defer file.Close() //nolint:errcheck // It is open only for reading.
			load.Stdin = file
			filter, err := newSubject(s.address, bloom, bloom.key(), lines, bloom.reserve(0, capacity))
			if err != nil {
				return nil, err
			}
			took, _, err := timeProgram(load)
			filter.intact = count
			return []float64{took}, errors.Join(err, filter.requirePresent(count/100), filter.close())
		},
	}
}

func openingDirectory() experiment {
	return experiment{[]figure{atMost("ffkv-cli --data-dir on a small directory, one add, ms", 100)}, strict, false, func(ctx context.Context, s *server) ([]float64, error) {
		err := s.do("BF.ADD", bloom.key(), "first")
		s.end(syscall.SIGTERM)
		took, output, runErr := timeProgram(exec.CommandContext(ctx, s.product.beside("ffkv-cli"), "--data-dir", s.dataDir(), "BF.MADD", bloom.key(), "first", "second"))
		if err = errors.Join(err, runErr); err == nil && output != "0\n1\n" {
			err = fmt.Errorf("ffkv-cli answered %q", output)
		}
		return []float64{1000 * took}, err
	}}
}

func timeProgram(program *exec.Cmd) (seconds float64, output string, err error) {
	seconds, err = timed(func() error {
		text, err := program.CombinedOutput()
		output = string(text)
		return err
	})
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s", program.Path, err, output)
	}
	return seconds, output, err
}
