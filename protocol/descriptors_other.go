//go:build !unix

package protocol

import "math"

// DescriptorLimit is how many files and sockets the process may have open.
func DescriptorLimit() int { return math.MaxInt32 }
