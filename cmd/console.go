package cmd

import (
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/hindcast/hindcast/ingest/remote"
	"github.com/hindcast/hindcast/ingest/sample"
	"github.com/hindcast/hindcast/report"
)

// progressDelay keeps quick work from flashing a bar.
const progressDelay = 300 * time.Millisecond

// console is one run's stderr. It keeps messages and the progress bar from overwriting
// each other, and remembers warnings so that a report can carry them.
type console struct {
	stderr   io.Writer
	terminal bool
	// args are the command's, which may hold passwords.
	args []string

	warnings heldWarnings
	// sample is set once one has been read in the place of a table.
	sample *sample.Drawn

	mu       sync.Mutex
	bar      *progressbar.ProgressBar
	barLabel string
}

type consoleKey struct{}

func newConsole(stderr io.Writer, args []string) *console {
	file, ok := stderr.(*os.File)
	return &console{stderr: stderr, args: args, terminal: ok && term.IsTerminal(int(file.Fd()))}
}

func consoleOf(cmd *cobra.Command) *console { return cmd.Context().Value(consoleKey{}).(*console) }

// print writes a line. A failure to write to stderr has nowhere to be reported.
func (c *console) print(line string) {
	c.clearProgress()
	_, _ = fmt.Fprintln(c.stderr, remote.Hide(line, c.args))
}

func (c *console) clearProgress() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.bar != nil {
		_ = c.bar.Clear()
		c.bar = nil
	}
}

// inform tells the user something that is not part of the result, such as where a file went.
func inform(cmd *cobra.Command, format string, args ...any) {
	consoleOf(cmd).print(report.Plain(fmt.Sprintf(format, args...)))
}

// progress returns a function that shows how far a piece of work is, if stderr is a
// terminal. Any goroutine may call it. The bar is erased when anything else is printed.
func progress[N int | int64](cmd *cobra.Command, label string) func(done, total N) {
	c, start := consoleOf(cmd), time.Now()
	return func(done, total N) {
		switch {
		case time.Since(start) < progressDelay:
		case done >= total:
			c.clearProgress()
		default:
			c.showProgress(label, float64(done)/float64(total))
		}
	}
}

func (c *console) showProgress(label string, share float64) {
	const steps = 1000
	if !c.terminal {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.bar == nil || c.barLabel != label {
		c.barLabel = label
		c.bar = progressbar.NewOptions(steps, progressbar.OptionSetWriter(c.stderr), progressbar.OptionSetDescription(label),
			progressbar.OptionSetWidth(30), progressbar.OptionSetPredictTime(false), progressbar.OptionSetElapsedTime(false),
			progressbar.OptionUseANSICodes(true))
	}
	_ = c.bar.Set(int(share * steps))
}
