// Spins under one known chain of calls, in the way that its first argument names.
package main

import (
	"fmt"
	"os"
	"runtime"
	"time"
)

var sink uint64

func inlined(x uint64) uint64 {
	return x*x + x>>3
}

func inlinedLoop() {
	for i := uint64(0); i < 100000; i++ {
		sink += inlined(i)
	}
}

//go:noinline
func compute() {
	inlinedLoop()
}

// The clock is read in the vDSO, on the thread's own stack.
//
//go:noinline
func clock() {
	for i := 0; i < 1000; i++ {
		sink += uint64(time.Now().UnixNano())
	}
}

// The runtime writes a traceback on the thread's own stack.
//
//go:noinline
func system() {
	var buffer [2048]byte
	sink += uint64(runtime.Stack(buffer[:], false))
}

//go:noinline
func recurse(depth int) uint64 {
	var pad [64]uint64
	if depth > 0 {
		pad[depth%64] = recurse(depth - 1)
	}
	return pad[sink%64]
}

// New goroutines outgrow their stacks and leave garbage: the scheduler and the collector run.
//
//go:noinline
func churn() {
	done := make(chan []uint64)
	go func() { done <- make([]uint64, 1000+recurse(100)) }()
	sink += uint64(len(<-done))
}

var modes = map[string]func(){"compute": compute, "clock": clock, "system": system, "churn": churn}

//go:noinline
func inner(work func()) {
	for {
		work()
	}
}

//go:noinline
func outer(work func()) {
	inner(work)
}

func main() {
	fmt.Println("ready")
	outer(modes[os.Args[1]])
}
