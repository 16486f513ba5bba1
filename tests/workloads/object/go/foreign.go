// Adds the mode "foreign": Go calls C, which calls Go.
package main

// void through_c(void);
import "C"

//export callback
func callback() {
	compute()
}

//go:noinline
func foreign() {
	C.through_c()
}

func init() {
	modes["foreign"] = foreign
}
