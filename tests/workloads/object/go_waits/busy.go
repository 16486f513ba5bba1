package main

import (
	"context"
	"fmt"
	"runtime"
	"runtime/pprof"
	"strings"
	"sync"
	"syscall"
)

var sink int

func nothing() any { return nil }

//go:noinline
func leaf(n int) int { return n + sink }

//go:noinline
func middle(n int) int { return leaf(n) + 1 }

//go:noinline
func spin() {
	for n := 0; ; {
		n = middle(n)
	}
}

// They share one thread, so nearly all have been preempted, at any instruction.
func startCrowd() func() any {
	runtime.GOMAXPROCS(1)
	for i := 0; i < 30; i++ {
		go spin()
	}
	runtime.Gosched()
	return nothing
}

//go:noinline
func left(depth int) {
	var room [32]int
	if depth == 0 {
		runtime.Gosched()
	} else {
		left(depth - 1)
	}
	sink += room[sink&1] & 0
}

//go:noinline
func right(depth int) {
	var room [32]int
	if depth == 0 {
		runtime.Gosched()
	} else {
		right(depth - 1)
	}
	sink += room[sink&1] & 0
}

// Its two stacks have the same size, and grow and shrink. It then hands over to a new goroutine.
func alternate() {
	for i := 0; i < 20; i++ {
		left(i % 4 * 10)
		right(i % 4 * 10)
	}
	go alternate()
}

func collect() {
	for {
		runtime.GC()
	}
}

func startChurn() func() any {
	runtime.GOMAXPROCS(1)
	for i := 0; i < 30; i++ {
		go alternate()
	}
	go collect()
	return nothing
}

var labeled sync.WaitGroup

func label(pairs ...string) {
	pprof.SetGoroutineLabels(pprof.WithLabels(context.Background(), pprof.Labels(pairs...)))
	labeled.Done()
}

func workForAcme() {
	label("tenant", "acme")
	spin()
}

// More labels than one bucket of a map holds, and a value that is too long.
func workForGlobex() {
	pairs := []string{"tenant", "globex", "long", strings.Repeat("x", 1000)}
	for i := 0; i < 10; i++ {
		pairs = append(pairs, fmt.Sprint("k", i), fmt.Sprint("v", i))
	}
	label(pairs...)
	spin()
}

func workForNobody() { spin() }

func sleepInKernel() {
	label("tenant", "umbrella")
	for {
		syscall.Nanosleep(&syscall.Timespec{Sec: 3600}, nil)
	}
}

func napInKernel() {
	for {
		syscall.Nanosleep(&syscall.Timespec{Nsec: 2e6}, nil)
	}
}

func parkForHooli() {
	label("tenant", "hooli")
	inReceive()
}

func startLabels() func() any {
	runtime.GOMAXPROCS(4)
	labeled.Add(4)
	for _, work := range []func(){
		parkForHooli, sleepInKernel, workForAcme, workForGlobex, workForNobody,
	} {
		go work()
	}
	labeled.Wait()
	// A line of input starts the naps, so that the first begins while they are recorded.
	return func() any {
		pprof.Do(context.Background(), pprof.Labels("tenant", "initech"), func(context.Context) {
			go napInKernel()
		})
		return nil
	}
}
