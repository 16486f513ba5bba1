// Package assembly has a function that takes its arguments on the stack.
package assembly

func Add(a, b int) int
