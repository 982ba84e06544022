package cmd

import (
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/internal/warning"
	"github.com/hindcast/hindcast/report"
)

// heldWarnings are a run's warnings. They wait for its report or its error, since only then is it known which matter most.
type heldWarnings struct {
	// inFull is --all-warnings.
	inFull bool

	mu   sync.Mutex
	list warning.List
	seen map[string]bool
	// taken counts those at the start of the list that stderr has had its turn at.
	taken int
}

func (h *heldWarnings) add(w warning.Warning) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.seen == nil {
		h.seen = map[string]bool{}
	}
	if !h.seen[w.Text] {
		h.seen[w.Text], h.list = true, append(h.list, w)
	}
}

func (h *heldWarnings) all() warning.List {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.list)
}

// take returns those that have come since it was last called.
func (h *heldWarnings) take() warning.List {
	h.mu.Lock()
	defer h.mu.Unlock()
	fresh := slices.Clone(h.list[h.taken:])
	h.taken = len(h.list)
	return fresh
}

// warn keeps warnings for the report and for stderr. A string is a command's own; see [warning.Serious].
func warn[W string | warning.Warning](cmd *cobra.Command, warnings ...W) {
	held := &consoleOf(cmd).warnings
	for _, w := range warnings {
		switch w := any(w).(type) {
		case string:
			held.add(warning.Plain(w)[0])
		case warning.Warning:
			held.add(w)
		}
	}
}

// flushWarnings prints the warnings so far. A command that runs for long calls it before it starts, and after any later warning.
func flushWarnings(cmd *cobra.Command) { consoleOf(cmd).flushWarnings() }

func (c *console) flushWarnings() { c.printWarnings(c.warnings.take(), "") }

// printWarnings prints the weightiest of some warnings, but none that a summary beside them says.
func (c *console) printWarnings(list warning.List, summary string) {
	b := list.Brief(summary, c.warnings.inFull)
	for _, text := range b.Shown {
		c.print(strings.Join(report.Wrap("warning: ", text), "\n"))
	}
	if b.More != "" {
		c.print(b.More)
	}
}

// withWarnings gives a document the run's warnings, its own among them, and the sample that was read.
func withWarnings(cmd *cobra.Command, d *report.Document) *report.Document {
	warn(cmd, d.Warnings...)
	c := consoleOf(cmd)
	d.Sampled(c.sample)
	d.Warn(c.warnings.all(), c.warnings.inFull)
	return d
}

// warnBeside prints the warnings that go with a document, which is about to be written in a format.
func warnBeside(cmd *cobra.Command, d *report.Document, format report.Format) {
	c := consoleOf(cmd)
	c.clearProgress()
	list := c.warnings.take()
	if format == report.FormatTable {
		c.printWarnings(list, d.Summary())
		return
	}
	// Any other format goes to a file or a program, so whoever watches stderr does not see its summary.
	for i, w := range list {
		if w.Text == d.Headline || slices.Contains(d.Details, w.Text) {
			list[i].Weight = warning.Grave
		}
	}
	if format.OnlyFigures() && d.Verdict == figure.Inconclusive {
		reason := warning.Void.Of("inconclusive: %s", d.Headline)
		list = append(warning.List{reason}, slices.DeleteFunc(list, func(w warning.Warning) bool { return w.SaidIn(d.Headline) })...)
	}
	c.printWarnings(list, "")
}
