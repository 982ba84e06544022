package report

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/answer/backtest"
)

// Backtest presents predictions beside what was observed.
func Backtest(r *backtest.Result, window Window, policyHash string) *Document {
	d := &Document{
		Command: "backtest", Result: r, Window: window, PolicyHash: policyHash, Warnings: r.Warnings, Scope: Plural(len(r.Checks), "check"),
		Sheet: &Table{Columns: []string{"check", "from_version", "to_version", "workload", "requests", "figure", "predicted", "observed", "relative_error", "agreement"}},
	}
	held := fmt.Sprintf("%d of %d held-out figures lie within their 90%% intervals", r.Held, r.Compared)
	mismatched, doubts := replayMisses(r)
	switch missed, example := firstMiss(r); {
	case mismatched != nil && r.Checks[0].Inferred:
		d.Doubt(mismatched...)
	case mismatched != nil:
		d.Verdict = figure.Fail
		d.lead(fmt.Sprintf("The policy does not give back the log of %d workloads.", len(mismatched)), mismatched)
	case doubts != nil:
		d.Doubt(doubts...)
	case missed != nil:
		d.Verdict, d.Headline = figure.Fail, fmt.Sprintf("Predictions miss on this log, with %s clearly off: %s.", Plural(r.Off, "figure"), example)
	case r.Compared == 0:
		d.Verdict = figure.Inconclusive
		d.Headline = fmt.Sprintf("The log is too short to hold anything out. A workload needs over %d requests, and a few thousand to test its p99.", 4*backtest.FewestRequests)
	default:
		d.Verdict, d.Headline = figure.Pass, "Predictions hold on this log: "+held+", and none is clearly off."
	}
	d.Doubt(r.Omitted...)
	d.gauge("figures_compared", Count(r.Compared), nil)
	d.gauge("figures_within_interval", Count(r.Held), nil)
	d.gauge("figures_off", Count(r.Off), nil)
	if r.Compared > 0 {
		d.Answer().Add(Tiles{
			{Label: "held-out figures", Value: Count(r.Compared)}, {Label: "within their interval", Value: Count(r.Held)}, {Label: "clearly off", Value: Count(r.Off)},
		})
	}
	for _, c := range r.Checks {
		title, about := describeCheck(c)
		s := d.Section(title)
		s.Say("%s", about)
		d.checkBlocks(s, c)
	}
	if len(r.Checks) > 0 {
		d.Section("").Add(Note(`One figure in ten should fall outside its interval. "Off" is beyond what luck gives among so many figures, and by enough to matter.`))
	}
	return d
}

// replayMisses says why the current policy does not give back the log, for each workload where it does not,
// and why any other workload cannot be checked.
func replayMisses(r *backtest.Result) (reasons, doubts []string) {
	for _, c := range r.Checks {
		for _, name := range slices.Sorted(maps.Keys(c.Workloads)) {
			if w := c.Workloads[name]; w.LogCheck != nil && len(w.Mismatches) > 0 {
				reasons = append(reasons, w.Inconclusive[0])
			} else if w.LogCheck != nil {
				doubts = append(doubts, w.Inconclusive...)
			}
		}
	}
	return reasons, doubts
}

func firstMiss(r *backtest.Result) (check *backtest.Check, example string) {
	for _, c := range r.Checks {
		for _, name := range slices.Sorted(maps.Keys(c.Workloads)) {
			for _, n := range backtest.Compared {
				if p := c.Workloads[name].Figures[n.Key()]; c.Counts && p.Agreement == backtest.Off {
					label, predicted, observed := pairCells(n, p)
					return c, fmt.Sprintf("%s's %s is predicted as %s and was %s", name, label, predicted, observed)
				}
			}
		}
	}
	return nil, ""
}

// pairCells shows the accepted rate as the failure rate, whose relative error is the one that matters.
func pairCells(n figure.Name, p backtest.Pair) (label, predicted, observed Cell) {
	if n != figure.AcceptedRate {
		return Label(n), Figure(p.Predicted, n.Unit()), Figure(p.Observed, n.Unit())
	}
	return Cell{text: "failure rate", key: "failure_rate"}, Figure(p.Predicted.Complement(), figure.Share), Figure(p.Observed.Complement(), figure.Share)
}

func describeCheck(c *backtest.Check) (title, about string) {
	switch c.Kind {
	case backtest.Replay:
		title, about = "The log, replayed", "Nothing is hidden. A miss here means that the gateway does not do what the policy says."
	case backtest.Slices:
		title, about = "Slices of time, from the rest", fmt.Sprintf("A quarter of the requests is hidden, in slices of about %s.", Ms(c.SliceMS))
	case backtest.Version:
		title, about = fmt.Sprintf("Version %q, from %q", c.To, c.From), "The model saw only the other version's requests."
	}
	if c.Kind != backtest.Version && c.To != "" {
		title += fmt.Sprintf(" (%s)", c.To)
	}
	if !c.Counts {
		about += " They ran in another period, with other incidents, so the intervals are wider and this does not count toward the verdict."
	}
	return title, about
}

func (d *Document) checkBlocks(s *Section, c *backtest.Check) {
	// With many workloads, the figures that decide and the misses are enough to read.
	const fewWorkloads = 2
	names, missed := slices.Sorted(maps.Keys(c.Workloads)), false
	brief := len(names) > fewWorkloads || c.Kind == backtest.Replay
	for _, name := range names {
		w := c.Workloads[name]
		table := s.Table("", name, "predicted", "observed", "error", "")
		for _, n := range backtest.Compared {
			p, ok := w.Figures[n.Key()]
			if !ok {
				continue
			}
			label, predicted, observed := pairCells(n, p)
			grade := Text(string(p.Agreement))
			l := labels{"check", string(c.Kind), "from_version", c.From, "to_version", c.To, "workload", name}
			d.gauge(n.Key(), Figure(p.Predicted, n.Unit()), l.and("source", "predicted"))
			d.gauge(n.Key(), Figure(p.Observed, n.Unit()), l.and("source", "observed"))
			d.Sheet.Row(Text(string(c.Kind)), Text(c.From), Text(c.To), Text(name), Count(w.Requests), label, predicted, observed, Number(p.Error), grade)
			off := p.Agreement == backtest.Off
			if off && c.Counts {
				grade, missed = grade.Toned(figure.Fail), true
			}
			if !brief || off || n == figure.AcceptedRate || n == figure.AcceptedP99 || n == figure.CostPerAccepted {
				table.Row(label, predicted, observed, relativeError(p.Error), grade)
			}
		}
		if c.Kind != backtest.Replay {
			plot := Tails(name+": accepted latency", 0, observedTail(w), Tail("predicted", Line, w.PredictedLatency))
			plot.Caption = "The hidden requests as predicted and as logged. " + agreeingTails
			s.Add(plot)
		}
	}
	if c.Inferred && missed {
		s.Add(Caveat("The policy was inferred from the log, which may be the cause. Give the real one with --policy."))
	}
}

// agreeingTails explains a chart of predicted and observed latency.
const agreeingTails = "The nearer the two curves, the better the prediction. Each crosses 1% at its p99."

func relativeError(e figure.Number) Cell {
	switch {
	case !e.Known():
		return Cell{}
	case math.Abs(float64(e)) < 0.0005:
		return Text("0.0%")
	}
	return Text(fmt.Sprintf("%+.1f%%", 100*e))
}

func observedTail(w *backtest.Comparison) Series {
	const first, last, step = 0.9, 1e-4, 0.85
	s := Series{Name: "observed", Style: BaseLine}
	for slower := first; slower >= max(last, 1/float64(w.Requests)); slower *= step {
		s.Points = append(s.Points, Point{w.ObservedLatency.Quantile(1 - slower), slower})
	}
	return s
}
