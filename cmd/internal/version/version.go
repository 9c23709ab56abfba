// Package version names the build.
package version

import "runtime/debug"

// stamp is set by the linker, in a release.
var stamp string

// String is the release's version, or else that of the module as the Go toolchain recorded it.
func String() string {
	if info, ok := debug.ReadBuildInfo(); ok && stamp == "" {
		return info.Main.Version
	}
	return stamp
}
