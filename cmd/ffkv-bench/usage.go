package main

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/prometheus/procfs"
)

// cpuSeconds is the user and system time so far of the server and of this
// process. It needs Linux.
func (s *server) cpuSeconds() (seconds [2]float64, err error) {
	for i, pid := range []int{s.process.Process.Pid, os.Getpid()} {
		process, err := procfs.NewProc(pid)
		if err != nil {
			return seconds, err
		}
		stat, err := process.Stat()
		if err != nil {
			return seconds, err
		}
		seconds[i] = stat.CPUTime()
	}
	return seconds, nil
}

// status has the memory of the process. It needs Linux.
func (s *server) status() (procfs.ProcStatus, error) { return statusOf(s.process) }

func statusOf(program *exec.Cmd) (procfs.ProcStatus, error) {
	process, err := procfs.NewProc(program.Process.Pid)
	if err != nil {
		return procfs.ProcStatus{}, err
	}
	return process.NewStatus()
}

// bytesWritten is how much the process has sent towards the disk. It needs Linux.
func (s *server) bytesWritten() (uint64, error) {
	process, err := procfs.NewProc(s.process.Process.Pid)
	if err != nil {
		return 0, err
	}
	counts, err := process.IO()
	return counts.WriteBytes, err
}

// eachFile opens those of the data directory. They may come and go meanwhile.
func (s *server) eachFile(use func(*os.File)) {
	_ = filepath.WalkDir(s.dataDir(), func(path string, entry fs.DirEntry, _ error) error {
		if file, err := os.Open(path); err == nil {
			if !entry.IsDir() {
				use(file)
			}
			_ = file.Close()
		}
		return nil
	})
}

// readFiles brings the server's files into the system's cache.
func (s *server) readFiles() (bytes int) {
	buffer := make([]byte, mebibyte)
	s.eachFile(func(file *os.File) {
		for n, err := 0, error(nil); err == nil; bytes += n {
			n, err = file.Read(buffer)
		}
	})
	return bytes
}

// awaitIdle is cpuSeconds, once the server has finished its work in the background.
func (s *server) awaitIdle() (seconds [2]float64, err error) {
	const interval, idleShare = 500 * time.Millisecond, 0.05
	for last := -1.0; ; time.Sleep(interval) {
		now, err := s.cpuSeconds()
		if err != nil || now[0]-last < idleShare*interval.Seconds() {
			return now, err
		}
		last = now[0]
	}
}
