package cmd

import (
	"bytes"
	"context"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestProgressShowsOnlyOnATerminal(t *testing.T) {
	for _, terminal := range []bool{false, true} {
		var stderr bytes.Buffer
		c := newConsole(&stderr, nil)
		c.terminal = c.terminal || terminal
		c.showProgress("replaying", 0.5)
		c.print("warning: a message")
		bar, message, _ := strings.Cut(stderr.String(), "warning")
		if shown := strings.Contains(bar, "replaying") && strings.Contains(bar, "50%"); shown != terminal || !terminal && bar != "" {
			t.Errorf("terminal %v: %q", terminal, bar)
		}
		if terminal && !strings.HasSuffix(bar, "\r") || message != ": a message\n" {
			t.Errorf("the bar was not erased before a message: %q", &stderr)
		}
	}
}

func TestEveryHelpFitsATerminal(t *testing.T) {
	for _, c := range newRoot().Commands() {
		var help bytes.Buffer
		if code := Run(t.Context(), []string{c.Name(), "--help"}, nil, &help, &help); code != exitDone || c.Example == "" {
			t.Errorf("%s --help exits %d, with the example %q", c.Name(), code, c.Example)
		}
		for line := range strings.SplitSeq(help.String(), "\n") {
			if utf8.RuneCountInString(line) > 80 {
				t.Errorf("%s --help is too wide: %s", c.Name(), line)
			}
		}
	}
}

// interrupter is standard input at which the user presses Ctrl-C.
type interrupter func()

func (stop interrupter) Read([]byte) (int, error) {
	stop()
	return 0, context.Canceled
}

func TestAnInterruptedRunStillWarns(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	var stderr bytes.Buffer
	code := Run(ctx, []string{"analyze", "-", "--gateway-version", "1.82.6"}, interrupter(stop), &stderr, &stderr)
	if said := stderr.String(); code != exitInterrupted || !strings.HasPrefix(said, "warning: --gateway-version") || !strings.HasSuffix(said, "interrupted\n") {
		t.Errorf("exit code %d: %s", code, said)
	}
}
