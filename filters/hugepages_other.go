//go:build unix && !linux

package filters

func adviseHugePages([]byte) {}
