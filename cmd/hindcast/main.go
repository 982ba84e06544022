// Hindcast replays an LLM gateway's logs under other routing policies and
// recommends a better one. Run "hindcast --help" for its commands.
package main

import (
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/hindcast/hindcast/cmd"
)

func main() {
	if os.Getenv("GOGC") == "" {
		go collectOftenOnceLarge()
	}
	cmd.Main()
}

// collectOftenOnceLarge keeps garbage from doubling a large log's memory. Such a heap is mostly
// the trace, which has no pointers, so collecting often is cheap. On a small heap it would only cost time.
func collectOftenOnceLarge() {
	const largeHeap, gcPercent = 128 << 20, 15
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	for range time.Tick(200 * time.Millisecond) {
		if metrics.Read(live); live[0].Value.Uint64() > largeHeap {
			debug.SetGCPercent(gcPercent)
			return
		}
	}
}
