package report

import (
	"slices"
	"time"

	"github.com/hindcast/hindcast/analysis/figure"
)

// gauge is one number of a document, for a monitoring system.
type gauge struct {
	// key is as in JSON and CSV. The format adds the command, and the unit of the value.
	key    string
	labels labels
	value  Cell
}

// labels are names and values in turn.
type labels []string

func (l labels) and(more ...string) labels { return slices.Concat(l, more) }

func (d *Document) gauge(key string, value Cell, l labels) {
	d.gauges = append(d.gauges, gauge{key, l, value})
}

func (d *Document) gaugeFlag(key string, set bool, l labels) {
	d.gauge(key, Count(map[bool]int{true: 1}[set]), l)
}

func (d *Document) gaugeTime(key string, t time.Time, l labels) {
	d.gauge(key+"_timestamp_seconds", Count(t.Unix()), l)
}

// gaugeSet adds the standard figures, with a prefix before their keys.
func (d *Document) gaugeSet(prefix string, set *figure.Set, l labels) {
	for n := range figure.Names {
		d.gauge(prefix+n.Key(), Of(set, n), l)
	}
}

// gaugeState adds a series for each state, under a label of that name, with 1 for the one that holds.
// An alert on one of them then has a series to see in every run.
func (d *Document) gaugeState(key, label, state string, states []string, l labels) {
	for _, s := range states {
		d.gaugeFlag(key, s == state, l.and(label, s))
	}
}

// gaugeVerdict adds nothing where there is no verdict.
func (d *Document) gaugeVerdict(key string, v figure.Verdict, l labels) {
	if v != figure.NoVerdict {
		d.gaugeState(key, "verdict", v.String(), []string{figure.Pass.String(), figure.Fail.String(), figure.Inconclusive.String()}, l)
	}
}

// gaugeRows adds the cells of a table whose columns are keys. The first few columns are their labels.
func (d *Document) gaugeRows(prefix string, t *Table, labelColumns int) {
	for _, row := range t.Rows {
		var l labels
		for i, c := range row {
			if i < labelColumns {
				l = l.and(t.Columns[i], c.text)
			} else if c.isNumber() {
				d.gauge(prefix+t.Columns[i], c, l)
			}
		}
	}
}

// gaugeDoubt says whether a workload's prediction stands.
func (d *Document) gaugeDoubt(workload string, reasons []string) {
	d.gaugeFlag("inconclusive", len(reasons) > 0, labels{"workload", workload})
}
