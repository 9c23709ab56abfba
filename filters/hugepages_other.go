//go:build !linux

package filters

func adviseHugePages([]byte) {}

func populate([]byte) bool { return false }
