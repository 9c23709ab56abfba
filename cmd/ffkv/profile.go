//go:build profile

package main

import (
	"bytes"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"runtime/pprof"
	"time"
)

// This build is for packaging/profile. It writes many short CPU profiles
// beside the program, because the benchmarks end a daemon by killing it.
func init() {
	go func() {
		for n := 0; ; n++ {
			if err := writeProfile(filepath.Join(filepath.Dir(os.Args[0]), fmt.Sprintf("%d-%d", os.Getpid(), n))); err != nil {
				log.Fatal(err)
			}
		}
	}()
}

// writeProfile gives the file its suffix only once it is whole.
func writeProfile(path string) error {
	var profile bytes.Buffer
	if err := pprof.StartCPUProfile(&profile); err != nil {
		return err
	}
	time.Sleep(200 * time.Millisecond)
	pprof.StopCPUProfile()
	if err := os.WriteFile(path, profile.Bytes(), 0o600); err != nil {
		return err
	}
	return os.Rename(path, path+".pprof")
}
