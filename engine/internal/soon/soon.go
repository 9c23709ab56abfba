// Package soon starts to load memory that is about to be used, so that the waits for many places overlap.
package soon

import "unsafe"

// Places are addresses, which are only hints.
type Places []unsafe.Pointer

// Add appends the address of a value.
func Add[T any](places Places, value *T) Places { return append(places, unsafe.Pointer(value)) }
