// Adds the mode "foreign": Go calls C, which calls Go. In the mode "moving", each such callback
// outgrows the stack of a new goroutine.
package main

// void through_c(void);
import "C"

//export callback
func callback() {
	inCallback()
}

var inCallback = compute

//go:noinline
func afterMoving() {
	compute()
}

func moving() {
	done := make(chan bool)
	inCallback = func() {
		recurse(100)
		afterMoving()
	}
	go func() {
		foreign()
		done <- true
	}()
	<-done
}

//go:noinline
func foreign() {
	C.through_c()
}

func init() {
	modes["foreign"] = foreign
	modes["moving"] = moving
}
