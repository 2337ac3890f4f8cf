// Runs much of the runtime and of the library, which are full of inlined calls.
package main

import (
	"fmt"
	"sort"
	"strings"
)

func main() {
	for round := 0; round < 40; round++ {
		counts := map[string]int{}
		var words []string
		for i := 0; i < 5000; i++ {
			word := strings.ToUpper(fmt.Sprintf("%x-%v", i*7919%1009, float64(i)/3))
			counts[word]++
			words = append(words, strings.Split(word, "-")...)
		}
		sort.Strings(words)
	}
}
