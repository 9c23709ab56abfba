//go:build unix && !linux

package socket

import "syscall"

func receive(fd uintptr, space []byte) (int, error) { return syscall.Read(int(fd), space) }
func send(fd uintptr, data []byte) (int, error)     { return syscall.Write(int(fd), data) }
