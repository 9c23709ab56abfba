//go:build !linux

package main

func shortenNaps() {}
