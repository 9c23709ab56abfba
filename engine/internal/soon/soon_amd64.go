//go:build !purego

package soon

// Read takes places that the caller may read.
//
//go:noescape
func Read(places Places)

// Write takes places, such as locks, that another core may have changed and that this one is about to.
//
//go:noescape
func Write(places Places)
