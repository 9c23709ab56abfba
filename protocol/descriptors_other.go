//go:build !unix

package protocol

import "math"

func descriptorLimit() int64 { return math.MaxInt32 }
