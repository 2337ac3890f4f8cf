// Go calls C on another stack than the goroutine's. This C keeps no frame pointers.
package main

/*
#cgo CFLAGS: -O2 -fomit-frame-pointer
static volatile long sink;
__attribute__((noinline)) void c_leaf(void) { for (long i = 0; i < 100000000; i++) sink += i; }
__attribute__((noinline)) void c_outer(void) { c_leaf(); sink++; }
*/
import "C"

//go:noinline
func caller() { C.c_outer() }

func main() { caller() }
