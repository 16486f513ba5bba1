// Prints "ready" and spins for ever under main.main, main.outer, main.middle and main.spin.
package main

var sink int

//go:noinline
func spin() {
	for i := 0; i < 1<<62; i++ {
		sink += i
	}
}

//go:noinline
func middle() { spin() }

//go:noinline
func outer() { middle() }

func main() {
	println("ready")
	outer()
}
