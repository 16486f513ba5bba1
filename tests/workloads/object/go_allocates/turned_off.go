//go:build turned_off

package main

import "runtime"

// Go's own compiler does this.
func init() { runtime.MemProfileRate = 0 }
