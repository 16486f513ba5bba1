package main

import "C"

// Run stands in for main in a shared library.
//
//export Run
func Run(mode *C.char) { run(C.GoString(mode)) }
