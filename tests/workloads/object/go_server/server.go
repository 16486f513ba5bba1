// A web server and its clients in one process. They leave garbage, call C that calls back, and take
// the signals of Go's own profiler. The argument is the number of requests for each client.
package main

// #include <stdint.h>
// void sort_in_c(int32_t *numbers, int count);
// void call_from_new_thread(void);
import "C"

import (
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"io"
	"math/rand"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"runtime/pprof"
	"strconv"
	"sync"
)

//go:noinline
func descend(depth int) int {
	var pad [64]int
	if depth > 0 {
		pad[depth%64] = descend(depth - 1)
	}
	return pad[depth%7]
}

// Some calls outgrow the goroutine's stack, and some let it go on in another thread's turn.
//
//export compare
func compare(a, b C.int32_t) C.int {
	if a%64 == 0 {
		descend(100)
		runtime.Gosched()
	}
	return C.int(a - b)
}

func serve(w http.ResponseWriter, _ *http.Request) {
	numbers := make([]C.int32_t, 200)
	items := map[string][32]byte{}
	for i := range numbers {
		numbers[i] = C.int32_t(rand.Intn(1 << 20))
		items[strconv.Itoa(i)] = sha256.Sum256([]byte{byte(i)})
	}
	C.sort_in_c(&numbers[0], C.int(len(numbers)))
	C.call_from_new_thread()
	w.Header().Set("Content-Encoding", "gzip")
	packer, _ := gzip.NewWriterLevel(w, gzip.BestSpeed)
	json.NewEncoder(packer).Encode(items)
	packer.Close()
}

func main() {
	requests, _ := strconv.Atoi(os.Args[1])
	server := httptest.NewServer(http.HandlerFunc(serve))
	var clients sync.WaitGroup

	pprof.StartCPUProfile(io.Discard)
	for i := 0; i < 4; i++ {
		clients.Add(1)
		go func() {
			defer clients.Done()
			for j := 0; j < requests; j++ {
				reply, err := http.Get(server.URL)
				if err != nil {
					panic(err)
				}
				io.Copy(io.Discard, reply.Body)
				reply.Body.Close()
			}
		}()
	}
	clients.Wait()
	pprof.StopCPUProfile()
}
