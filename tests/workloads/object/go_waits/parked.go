package main

import (
	"bytes"
	"fmt"
	"os"
	"runtime"
	"sync"
	"time"
)

var (
	never      = make(chan int)
	heldMutex  sync.Mutex
	heldRW     sync.RWMutex
	readRW     sync.RWMutex
	unfinished sync.WaitGroup
	nowhere    *int
	writeEnd   *os.File
)

func inReceive()   { <-never }
func inSleep()     { time.Sleep(time.Hour) }
func inMutex()     { heldMutex.Lock() }
func inReadLock()  { heldRW.RLock() }
func inWriteLock() { readRW.Lock() }
func inWaitGroup() { unfinished.Wait() }

func inSelect() {
	select {
	case <-never:
	case <-make(chan int):
	}
}

func inCond() {
	cond := sync.NewCond(new(sync.Mutex))
	cond.L.Lock()
	cond.Wait()
}

func inRead() {
	var readEnd *os.File
	readEnd, writeEnd, _ = os.Pipe()
	readEnd.Read(make([]byte, 1))
}

func inPanic() {
	defer inReceive()
	*nowhere = 1
}

//go:noinline
func descend(depth int) {
	if depth == 0 {
		inReceive()
	}
	descend(depth - 1)
}

func inDepth() { descend(20) }

func inFinalizer(*[64]byte) { inReceive() }

func blockFinalizer() {
	started := make(chan bool, 1)
	runtime.SetFinalizer(new([64]byte), func(object *[64]byte) {
		started <- true
		inFinalizer(object)
	})
	for len(started) == 0 {
		runtime.GC()
	}
}

func allStacks() []byte {
	text := make([]byte, 1<<20)
	return text[:runtime.Stack(text, true)]
}

func waitUntilAllAreParked() {
	for {
		text := allStacks()
		if bytes.Count(text, []byte(" [run"))+bytes.Count(text, []byte(" [syscall")) == 1 {
			return
		}
		time.Sleep(time.Millisecond)
	}
}

// Each stack is a list of "function:line", from the leaf.
func goroutineProfile() (stacks [][]string) {
	records := make([]runtime.StackRecord, 1000)
	count, _ := runtime.GoroutineProfile(records)
	for _, record := range records[:count] {
		var stack []string
		frames := runtime.CallersFrames(record.Stack())
		for frame, more := (runtime.Frame{}), true; more; {
			frame, more = frames.Next()
			stack = append(stack, fmt.Sprintf("%s:%d", frame.Function, frame.Line))
		}
		stacks = append(stacks, stack)
	}
	return stacks
}

func startParked() func() any {
	heldMutex.Lock()
	heldRW.Lock()
	readRW.RLock()
	unfinished.Add(1)
	for _, wait := range []func(){
		inReceive, inReceive, inReceive, inSleep, inSleep, inMutex, inMutex, inReadLock,
		inWriteLock, inWaitGroup, inSelect, inCond, inRead, inPanic, inDepth,
	} {
		go wait()
	}
	// These end, and stay in the runtime's list.
	for i := 0; i < 100; i++ {
		go func() {}()
	}
	blockFinalizer()
	time.Sleep(time.Millisecond)
	waitUntilAllAreParked()
	return func() any {
		return map[string]any{"profile": goroutineProfile(), "dump": string(allStacks())}
	}
}
