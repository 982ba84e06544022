package ingest

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/hindcast/hindcast/internal/testkit"
)

func TestOnlyAbandonedScratchIsSwept(t *testing.T) {
	t.Parallel()
	temp := t.TempDir()
	for _, name := range []string{scratchPrefix + "dead", scratchPrefix + "live", "hindcast-demo"} {
		hold := testkit.Must(holdFolder(filepath.Dir(testkit.Save(t, temp, name+"/input", "a prompt"))))
		if name == scratchPrefix+"live" {
			defer hold.Close()
		} else {
			testkit.Check(t, hold.Close())
		}
	}
	sweep(temp)
	left := testkit.Must(filepath.Glob(filepath.Join(temp, "*", "input")))
	if _, err := os.Stat(filepath.Join(temp, scratchPrefix+"dead")); len(left) != 2 || err == nil {
		t.Errorf("the sweep left %q", left)
	}
}

func TestACopyOfAStreamHasNoNameAndDoesNotDelayAnInterrupt(t *testing.T) {
	t.Parallel()
	s := tempStore(t)
	r, w := io.Pipe()
	defer w.Close()
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		defer cancel()
		_, _ = io.WriteString(w, csvCalls(0, 5))
		if copies, _ := filepath.Glob(filepath.Join(s.scratch.dir, "*", "input-*")); len(copies) > 0 && runtime.GOOS == "linux" {
			t.Errorf("the copy is at %q", copies)
		}
	}()
	if _, err := s.Load(ctx, []string{"-"}, Options{Stdin: r}); !errors.Is(err, context.Canceled) {
		t.Errorf("the load gave %v", err)
	}
}
