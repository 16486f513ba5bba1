// Prints two words. With an empty cache, building it compiles Go's runtime too.
package main

import "strings"

func main() {
	println(strings.Join(strings.Fields("some words"), "\n"))
}
