// main > outer > middle > inlined > leaf, where only leaf, which has no frame, does any work.
package main

var sink int

//go:noinline
func leaf(n int) {
	for i := 0; i < n; i++ {
		sink = sink*31 + i
	}
}

func inlined(n int) { leaf(n) }

func middle(n int) { inlined(n + 1) }

//go:noinline
func outer(n int) {
	middle(n)
	sink++
}

func main() { outer(100000000) }
