// Allocates at two sites, three to one, and prints the runtime's own count of all bytes.
//
//	go-allocates KIND MEGABYTES
package main

import (
	"fmt"
	"os"
	"runtime"
	"strconv"
)

type Order struct {
	next  *Order
	items [7]int64
}

type Refund struct{ amounts [24]int64 }

var (
	order   *Order
	refund  *Refund
	numbers []int64
	buffer  []byte
	tiny    *int32
)

// Each of these allocates 192 bytes, but for the large ones.

//go:noinline
func orders() {
	for i := 0; i < 3; i++ {
		order = new(Order)
	}
}

//go:noinline
func refunds() { refund = new(Refund) }

//go:noinline
func slices(length int) { numbers = make([]int64, length) }

//go:noinline
func counters() {
	for i := 0; i < 48; i++ {
		tiny = new(int32)
	}
}

//go:noinline
func buffers(size int) { buffer = make([]byte, size) }

var kinds = map[string]struct {
	bytes      int
	most, rest func()
}{
	"classes": {192, orders, refunds},
	"same":    {192, func() { slices(24) }, refunds},
	"tiny":    {192, counters, refunds},
	"large":   {1 << 16, func() { buffers(1 << 16) }, func() { slices(1 << 13) }},
}

//go:noinline
func most(allocate func()) {
	allocate()
	allocate()
	allocate()
}

//go:noinline
func rest(allocate func()) { allocate() }

// The stack grows through the allocator's functions, which then start again.
//
//go:noinline
func descend(depth int) {
	if depth > 0 {
		refunds()
		descend(depth - 1)
	}
}

func main() {
	kind := kinds[os.Args[1]]
	megabytes, _ := strconv.Atoi(os.Args[2])
	done := make(chan bool)
	for worker := 0; worker < 2; worker++ {
		go func() {
			descend(2000)
			for i := 0; i < megabytes<<20/(8*kind.bytes); i++ {
				most(kind.most)
				rest(kind.rest)
			}
			done <- true
		}()
	}
	<-done
	<-done
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	fmt.Println("allocated", stats.TotalAlloc)
}
