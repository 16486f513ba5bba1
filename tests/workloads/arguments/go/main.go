// Calls functions with Go's kinds of parameters. A parameter named vN has the value N.
package main

// __attribute__((noinline)) long in_c(long v1, long v2) { return v1 * 100 + v2; }
// long calls_c(void) { volatile long one = 1; return in_c(one, one + 1); }
import "C"

import (
	"arguments/assembly"
	"fmt"
	"io"
	"strings"
)

type Order struct {
	flag    bool
	id      int64
	amounts [3]int16
	name    string
}

type Point struct {
	x, y int32
}

//go:noinline
func (order *Order) pay(minus1 int32, real float64, text string, items []int, v2 uint8) {
	fmt.Fprint(io.Discard, order, minus1, real, text, items, v2)
}

//go:noinline
func many(v1, v2, v3, v4, v5, v6, v7, v8, v9, v10, v11 int) int {
	return v1 + v2 + v3 + v4 + v5 + v6 + v7 + v8 + v9 + v10 + v11
}

//go:noinline
func byValue(pair [2]int, v1 int, point Point, value any, v2 int) (sum int, err error) {
	fmt.Fprint(io.Discard, pair, &v1, point, value)
	return v2, nil
}

//go:noinline
func unused(_ int, v2 int, v3 int, v4 int) int {
	return v4
}

//go:noinline
func generic[T any](value T, v2 int) {
	fmt.Fprint(io.Discard, value, v2)
}

func main() {
	order := &Order{true, 77, [3]int16{1, -2, 3}, strings.Clone("first")}
	order.pay(-1, 0.5, strings.Clone("textual")[:4], []int{5, 6, 7}, 2)
	many(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11)
	byValue([2]int{21, 22}, 1, Point{11, 12}, order, 2)
	unused(1, 2, 3, 4)
	generic(1, 2)
	assembly.Add(1, 2)
	C.calls_c()
}
