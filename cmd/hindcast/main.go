// Hindcast replays an LLM gateway's logs under other routing policies and
// recommends a better one. Run "hindcast --help" for its commands.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/hindcast/hindcast/cmd"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// The first Ctrl-C lets the work clean up; a second ends the process at once.
	context.AfterFunc(ctx, stop)
	os.Exit(cmd.Run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
