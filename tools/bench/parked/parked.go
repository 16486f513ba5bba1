// Parks as many goroutines as asked, beside one that works. Each input line prints the work so far.
package main

import (
	"bufio"
	"crypto/sha256"
	"fmt"
	"os"
	"strconv"
	"sync/atomic"
)

func main() {
	var done int64
	count, _ := strconv.Atoi(os.Args[1])
	for i := 0; i < count; i++ {
		go func() { <-make(chan int) }()
	}
	go func() {
		var block [4096]byte
		for {
			block[0] = sha256.Sum256(block[:])[0]
			atomic.AddInt64(&done, 1)
		}
	}()
	fmt.Println("ready")
	for input := bufio.NewScanner(os.Stdin); input.Scan(); {
		fmt.Println("work", atomic.LoadInt64(&done))
	}
}
