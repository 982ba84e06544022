package main

import (
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"gonum.org/v1/gonum/stat"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/internal/testbed/target"
)

// spread summarises one measure over many cases.
type spread struct{ median, p90, worst float64 }

func spreadOf(cases []outcome, m int, of func(score) float64) spread {
	values := make([]float64, len(cases))
	for i, c := range cases {
		values[i] = of(c.scores[m])
	}
	slices.Sort(values)
	at := func(level float64) float64 { return stat.Quantile(level, stat.Empirical, values, nil) }
	return spread{at(0.5), at(0.9), at(1)}
}

func (s spread) String() string {
	return fmt.Sprintf("%.1f / %.1f / %.1f", 100*s.median, 100*s.p90, 100*s.worst)
}

// coverage is the share of cases whose interval holds the truth.
func coverage(cases []outcome, m int) float64 {
	held := 0
	for _, c := range cases {
		if c.scores[m].held() {
			held++
		}
	}
	return float64(held) / float64(len(cases))
}

// table lays out rows that have a label and one cell for each measure.
type table struct{ rows []string }

func (t *table) row(label string, cell func(m int) string) {
	for m := range measures {
		label += "\t" + cell(m)
	}
	t.rows = append(t.rows, label)
}

func (t *table) heading(label string) { t.row(label, func(m int) string { return measures[m].label }) }

func (t *table) String() string {
	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 3, ' ', 0)
	_, _ = fmt.Fprintln(w, strings.Join(t.rows, "\n")) // a Builder never fails
	_ = w.Flush()
	return text.String() + "\n"
}

func tables(cases []outcome, list bool) string {
	text := ""
	if list {
		text = "Truth, signed error in %, [90% interval]; * marks an interval that misses.\n\n" + caseTable(cases).String()
	}
	return text + "Absolute relative error in %: median / 90th percentile / worst (intervals that hold).\n\n" +
		worldTable(cases).String() + summaryTable(cases).String()
}

func caseTable(cases []outcome) *table {
	t := new(table)
	t.heading("case\ttail extrapolated")
	for _, c := range cases {
		t.row(fmt.Sprintf("%s\t%.0f%%", c.name, 100*c.extrapolated), func(m int) string {
			s, mark := c.scores[m], "*"
			if s.held() {
				mark = ""
			}
			return fmt.Sprintf("%-9.4g %+5.1f [%+.1f, %+.1f]%s", s.truth, 100*s.off(s.predicted.Value), 100*s.off(s.predicted.Low), 100*s.off(s.predicted.High), mark)
		})
	}
	return t
}

func worldTable(cases []outcome) *table {
	t := new(table)
	t.heading("world")
	for len(cases) > 0 {
		n := 1
		for n < len(cases) && cases[n].world == cases[0].world {
			n++
		}
		t.row(cases[0].world, func(m int) string {
			return fmt.Sprintf("%v (%.0f%%)", spreadOf(cases[:n], m, score.modelError), 100*coverage(cases[:n], m))
		})
		cases = cases[n:]
	}
	return t
}

func summaryTable(cases []outcome) *table {
	t := new(table)
	t.heading(fmt.Sprintf("all %d cases", len(cases)))
	t.row("independent resampling", func(m int) string { return spreadOf(cases, m, score.resampledError).String() })
	t.row("hindcast", func(m int) string { return spreadOf(cases, m, score.modelError).String() })
	t.row("target", func(m int) string {
		return fmt.Sprintf("  - / %.1f / %.1f", 100*measures[m].p90, 100*measures[m].worst)
	})
	t.row("90% intervals that hold", func(m int) string { return fmt.Sprintf("%.0f%%", 100*coverage(cases, m)) })
	t.row("median half-width", func(m int) string { return fmt.Sprintf("%.1f%%", 100*spreadOf(cases, m, score.halfWidth).median) })
	return t
}

// targets returns every figure of the cases that has a target.
func targets(cases []outcome) []target.Figure {
	const leastCoverage, widestP99, mostInconclusive = 0.85, 0.04, 0.02
	inconclusive := 0.0
	for _, c := range cases {
		if c.inconclusive {
			inconclusive++
		}
	}
	figures := []target.Figure{target.AtMost("inconclusive cases", inconclusive/float64(len(cases)), mostInconclusive)}
	for i, m := range measures {
		off := spreadOf(cases, i, score.modelError)
		figures = append(figures,
			target.AtMost("90th percentile error on "+m.label, off.p90, m.p90),
			target.AtMost("worst error on "+m.label, off.worst, m.worst),
			target.AtLeast("intervals that hold on "+m.label, coverage(cases, i), leastCoverage))
		if m.name == figure.AcceptedP99 {
			figures = append(figures, target.AtMost("median half-width on "+m.label, spreadOf(cases, i, score.halfWidth).median, widestP99))
		}
	}
	return figures
}
