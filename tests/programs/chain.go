// The call chain of chain.c.
package main

import "os"

//go:noinline
func leaf(seed int) int {
	for i := 0; i < 100000; i++ {
		seed = seed*31 + seed>>7 + i
	}
	return seed
}

//go:noinline
func middle(seed int) int { return leaf(seed) + 1 }

//go:noinline
func outer(seed int) int { return middle(seed) + 1 }

func main() {
	seed := 1
	for i := 0; i < 2000; i++ {
		seed = outer(seed)
	}
	if seed == 0 {
		os.Exit(1)
	}
}
