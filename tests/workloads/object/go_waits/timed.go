package main

import (
	"sync"
	"sync/atomic"
	"time"
)

// Adds up the time that goroutines spend in two places.
type stopwatch struct {
	start time.Time
	spent [2]int64
}

func (s *stopwatch) measure(place int, wait func()) {
	start := time.Now()
	wait()
	atomic.AddInt64(&s.spent[place], int64(time.Since(start)))
}

// The average number of goroutines in each place since the last call.
func (s *stopwatch) averages() any {
	var averages []float64
	elapsed := time.Since(s.start)
	s.start = time.Now()
	for i := range s.spent {
		averages = append(averages, float64(atomic.SwapInt64(&s.spent[i], 0))/float64(elapsed))
	}
	return averages
}

func callBackend(until time.Time) { time.Sleep(time.Until(until)) }
func awaitCache(until time.Time)  { <-time.After(time.Until(until)) }

// Every goroutine takes turns in both places. Their phases are spread evenly.
func startTimes() func() any {
	const count, period = 40, 40 * time.Millisecond
	watch := &stopwatch{start: time.Now()}
	for i := 0; i < count; i++ {
		at := watch.start.Add(period * time.Duration(i) / count)
		go func() {
			for ; ; at = at.Add(period) {
				watch.measure(0, func() { callBackend(at.Add(period * 3 / 4)) })
				watch.measure(1, func() { awaitCache(at.Add(period)) })
			}
		}()
	}
	// By then every goroutine has begun.
	time.Sleep(2 * period)
	return watch.averages
}

var (
	orders  sync.Mutex
	catalog sync.RWMutex
)

func lockOrders()  { orders.Lock() }
func lockCatalog() { catalog.Lock() }

func contend(watch *stopwatch, place, waiters int, lock, unlock func()) {
	for i := 0; i <= waiters; i++ {
		go func() {
			for {
				watch.measure(place, lock)
				time.Sleep(time.Millisecond)
				unlock()
			}
		}()
	}
}

func startLocks() func() any {
	watch := &stopwatch{start: time.Now()}
	contend(watch, 0, 30, lockOrders, orders.Unlock)
	contend(watch, 1, 10, lockCatalog, catalog.Unlock)
	unfinished.Add(1)
	for _, idle := range []func(){inReceive, inSelect, inCond, inWaitGroup, inSleep} {
		go idle()
	}
	return watch.averages
}
