//go:build !unix

package protocol

import "math"

func descriptorLimit() int { return math.MaxInt32 }
