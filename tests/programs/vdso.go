// Go calls the vDSO on another stack than the goroutine's, and its CFI does not say so.
package main

import "time"

//go:noinline
func poll(done chan int) {
	for start := time.Now(); time.Since(start) < 200*time.Millisecond; {
	}
	done <- 1
}

func main() {
	done := make(chan int)
	go poll(done)
	<-done
}
