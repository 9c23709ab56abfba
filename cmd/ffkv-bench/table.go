package main

import (
	"fmt"
	"slices"
	"strings"
)

// printHeader starts a table. Each column but the first holds numbers.
func printHeader(columns ...string) {
	printLine(columns...)
	fmt.Printf("|---|%s\n", strings.Repeat("--:|", len(columns)-1))
}

func printLine(cells ...string) { fmt.Printf("| %s |\n", strings.Join(cells, " | ")) }

func verdict(target string, met bool) string {
	if met {
		return target
	}
	return target + ", **missed**"
}

func median[T any](rounds []T, of func(T) float64) float64 {
	values := make([]float64, len(rounds))
	for i, r := range rounds {
		values[i] = of(r)
	}
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

// brief has three digits, or all that come before the point.
func brief(value float64) string {
	if value >= 1000 {
		return fmt.Sprintf("%.0f", value)
	}
	return fmt.Sprintf("%.3g", value)
}
