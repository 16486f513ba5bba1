//go:build profiled

package main

import "runtime"

// The linker turns the memory profile off in a program that cannot read it.
func init() { runtime.MemProfile(nil, false) }
