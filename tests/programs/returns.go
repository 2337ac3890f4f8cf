// deep outgrows its stack several times, and recovers leaves through a recovered panic.
package main

//go:noinline
func deep(n int) int {
	var a [100]int
	if a[n%100] = n; n == 0 {
		return 0
	}
	return deep(n-1) + a[n%100]
}

//go:noinline
func recovers(n int) (result int) {
	defer func() {
		if recover() != nil {
			result = -1
		}
	}()
	return 10 / n
}

//go:noinline
func mixed(small int8, ratio float64, text string, count uint32) int16 {
	return int16(small) * int16(len(text)) * int16(count) * int16(ratio)
}

func main() {
	deep(50)
	recovers(5)
	recovers(0)
	mixed(-2, 1, "abc", 7)
}
