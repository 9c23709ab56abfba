// Package version names the build.
package version

import "runtime/debug"

// String is the module version that the Go toolchain recorded.
func String() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		return info.Main.Version
	}
	return "(unknown)"
}
