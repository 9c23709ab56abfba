//go:build !unix

package private

// Files has nothing to do: on Windows, a file has the permissions of its directory.
func Files() {}
