package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/sim/experiment"
)

// Doubt opens the document with the reasons why some of it does not stand, and keeps it from passing.
// A limit that has surely failed stays the answer.
func (d *Document) Doubt(reasons ...string) {
	var distinct []string
	for _, reason := range reasons {
		if reason != "" && !slices.Contains(distinct, reason) {
			distinct = append(distinct, reason)
		}
	}
	if len(distinct) == 0 {
		return
	}
	distinct = shortened(distinct)
	if d.Verdict == figure.Fail {
		d.Details = append(d.Details, distinct...)
		return
	}
	if d.Headline != "" {
		distinct = append(distinct, d.Headline)
	}
	d.Verdict, d.Headline, d.Details = figure.Inconclusive, distinct[0], append(distinct[1:], d.Details...)
}

// logCheckBlocks sets the replay of the current policy beside the log: in a line if it gives the log back, and else in a table.
func logCheckBlocks(s *Section, c *experiment.LogCheck) {
	for _, reason := range c.Inconclusive {
		s.Add(Caveat(reason))
	}
	if len(c.Mismatches) > 0 {
		t := s.Table("", "", "current, as measured", "replayed")
		for _, n := range decidingFigures(&c.Measured) {
			if !slices.ContainsFunc(c.Mismatches, func(m experiment.Mismatch) bool { return m.Key == n.Key() }) {
				t.Row(Label(n), Of(&c.Measured, n), Of(&c.Replayed, n))
			}
		}
		for _, m := range c.Mismatches {
			t.Row(Text(strings.TrimPrefix(m.Label, "the ")), Figure(m.Measured, m.Unit), Figure(m.Replayed, m.Unit).Toned(figure.Inconclusive))
		}
		return
	}
	var pairs []string
	for _, n := range decidingFigures(&c.Measured) {
		if c.Replayed.At(n).Known() && c.Measured.At(n).Known() {
			pairs = append(pairs, fmt.Sprintf("%s %s against %s", n, Of(&c.Replayed, n), Of(&c.Measured, n)))
		}
	}
	if pairs != nil {
		s.Add(Note("The current policy, replayed, gives back the log: " + strings.Join(pairs, ", ") + "."))
	}
}
