//go:build !unix

package protocol

import "net"

func immediateWriter(net.Conn) func([]byte) int { return writeNothing }
