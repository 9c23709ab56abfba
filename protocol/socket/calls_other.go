//go:build !unix

package socket

import "errors"

func receive(uintptr, []byte) (int, error) { return 0, errors.ErrUnsupported }
func send(uintptr, []byte) (int, error)    { return 0, errors.ErrUnsupported }
