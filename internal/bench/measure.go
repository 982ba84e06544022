package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/hindcast/hindcast/report"
)

// usage is what one run of a program took and printed.
type usage struct {
	wall, cpu time.Duration
	peakBytes int64
	stdout    []byte
}

func (u usage) seconds() string { return fmt.Sprintf("%.2f s", u.wall.Seconds()) }
func (u usage) memory() string  { return fmt.Sprintf("%d MiB", u.peakBytes>>20) }

// measure runs a program to its end. If it fails, the error holds its stderr and wraps an [exec.ExitError].
func measure(c *exec.Cmd) (usage, error) {
	var stdout, stderr bytes.Buffer
	c.Stdout, c.Stderr = &stdout, &stderr
	start := time.Now()
	err := c.Run()
	u := usage{wall: time.Since(start), stdout: stdout.Bytes()}
	if c.ProcessState != nil {
		u.cpu = c.ProcessState.UserTime() + c.ProcessState.SystemTime()
		if u.peakBytes = c.ProcessState.SysUsage().(*syscall.Rusage).Maxrss; runtime.GOOS != "darwin" {
			u.peakBytes <<= 10 // only macOS counts in bytes
		}
	}
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s", strings.Join(c.Args, " "), err, &stderr)
	}
	return u, err
}

// hindcast runs the command line on all cores.
func (b *bench) hindcast(args ...string) (usage, error) {
	return b.hindcastOn(runtime.NumCPU(), args...)
}

// hindcastOn runs the command line on so many cores. A verdict of "fail" or "inconclusive" is no error.
func (b *bench) hindcastOn(cores int, args ...string) (usage, error) {
	if b.binary == "" {
		path, err := filepath.Abs(filepath.Join(b.dir, "hindcast"))
		if err == nil {
			_, err = measure(exec.Command("go", "build", "-o", path, "github.com/hindcast/hindcast/cmd/hindcast"))
		}
		if err != nil {
			return usage{}, err
		}
		b.binary = path
	}
	c := exec.Command(b.binary, args...)
	c.Env = append(os.Environ(), fmt.Sprintf("GOMAXPROCS=%d", cores))
	u, err := measure(c)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && (exit.ExitCode() == 1 || exit.ExitCode() == 3) {
		err = nil
	}
	return u, err
}

func count(n int) string { return report.Count(n).String() }

// ratio shows how many times a is b.
func ratio(a, b float64) string {
	if a/b < 10 {
		return fmt.Sprintf("%.2fx", a/b)
	}
	return fmt.Sprintf("%.0fx", a/b)
}
