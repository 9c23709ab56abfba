package main

import (
	"errors"
	"io/fs"
	"net"
	"os"
	"syscall"
)

// listen starts to serve, and returns the address with its port.
func (d *daemon) listen() (address string, _ error) {
	if address = "none"; d.address != nil {
		listener, err := net.ListenTCP("tcp", d.address)
		if err != nil {
			return "", err
		}
		if address = listener.Addr().String(); d.access.TLS != nil {
			go d.server.ServeTLS(listener)
		} else {
			go d.server.Serve(listener)
		}
	}
	if d.UnixSocket != "" {
		listener, err := listenOnSocket(d.UnixSocket, d.UnixSocketMode)
		if err != nil {
			return "", err
		}
		go d.server.Serve(listener)
	}
	return address, nil
}

// listenOnSocket takes the place of a socket that a killed daemon has left, and of nothing else.
func listenOnSocket(path string, mode fs.FileMode) (net.Listener, error) {
	if info, err := os.Lstat(path); err == nil && info.Mode().Type() == fs.ModeSocket {
		if conn, err := net.Dial("unix", path); err == nil {
			_ = conn.Close()
		} else if errors.Is(err, syscall.ECONNREFUSED) {
			_ = os.Remove(path) // If it stays, Listen says so.
		}
	}
	listener, err := net.Listen("unix", path)
	if err != nil {
		return nil, err
	}
	if err := os.Chmod(path, mode); err != nil { // Until now it was private.
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}
