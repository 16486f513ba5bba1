// Calls whose stacks grow, whose goroutines change threads, and that panic. It prints its own count
// of them, as "NAME CALLS RETURNS SUM".
package main

import (
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
)

type tally struct{ calls, returns, sum int64 }

var grows, yields, panics, recovers, switches tally

func (t *tally) call(function func(int) int, argument int) int {
	atomic.AddInt64(&t.calls, 1)
	result := function(argument)
	atomic.AddInt64(&t.returns, 1)
	atomic.AddInt64(&t.sum, int64(result))
	return result
}

//go:noinline
func t_grows(depth int) int {
	var room [600]int
	room[depth] = depth
	if depth == 0 {
		return 0
	}
	return grows.call(t_grows, depth-1) + room[depth%600]
}

//go:noinline
func t_yields(i int) int {
	runtime.Gosched()
	return i
}

//go:noinline
func t_panics(i int) int {
	if i%3 == 0 {
		panic("bad request")
	}
	return i
}

//go:noinline
func t_recovers(i int) (result int) {
	defer func() {
		if recover() != nil {
			result = -7
		}
	}()
	return panics.call(t_panics, i)
}

//go:noinline
func t_switches(i int) int {
	switch i {
	case 0:
		return 5
	case 1:
		return i * 7
	case 2:
		return 31
	case 3:
		return i << 6
	case 4:
		return 2
	case 5:
		return 99
	case 6:
		return -4
	case 7:
		return 18
	case 8:
		return 64
	}
	return -1
}

func main() {
	var group sync.WaitGroup
	for worker := 0; worker < 8; worker++ {
		group.Add(1)
		go func() {
			defer group.Done()
			grows.call(t_grows, 30)
			for i := 0; i < 20; i++ {
				yields.call(t_yields, i)
				recovers.call(t_recovers, i)
				switches.call(t_switches, i)
			}
			runtime.GC()
		}()
	}
	group.Wait()
	for name, t := range map[string]tally{
		"grows": grows, "yields": yields, "panics": panics, "recovers": recovers, "switches": switches,
	} {
		fmt.Println("main.t_"+name, t.calls, t.returns, t.sum)
	}
}
