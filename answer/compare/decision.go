package compare

import (
	"cmp"
	"maps"
	"slices"

	"github.com/hindcast/hindcast/analysis/figure"
)

// Decision is what to do with the rollout.
type Decision string

// The decisions. The middle three are inconclusive as verdicts.
const (
	Widen Decision = "widen"
	// WidenInPart: all the workloads pass but for tiny ones, which cannot be judged.
	WidenInPart Decision = "widen_in_part"
	// TooEarly: more traffic should settle it.
	TooEarly Decision = "too_early"
	// CannotTell: it would not.
	CannotTell Decision = "cannot_tell"
	DoNotWiden Decision = "do_not_widen"
)

// Breach is a check that surely failed.
type Breach struct {
	Workload string `json:"workload"`
	figure.Check
	// Threshold is the value that the candidate is past: the limit's, or the worst that the default lets through.
	Threshold figure.Number `json:"threshold"`
}

// Gain is a latency or an accepted rate that is surely better, and by enough to matter.
type Gain struct {
	Workload string `json:"workload"`
	figure.Contrast
}

// gainsIn looks for gains as strictly as a check looks for failures, so that many workloads do not show some by chance.
func gainsIn(of func(figure.Name) figure.Contrast, alarm float64) (gains []figure.Contrast) {
	for _, n := range []figure.Name{figure.AcceptedP99, figure.TTFTP95, figure.AcceptedRate} {
		c := of(n)
		if !c.Difference.Known() {
			continue
		}
		below, above := c.Reach(1, alarm)
		by, doubt, least := -c.Difference.Value, above, figure.Negligible*c.Baseline.Value
		if n == figure.AcceptedRate {
			by, doubt, least = c.Difference.Value, below, figure.Negligible*(1-c.Baseline.Value)
		}
		if by > doubt && by > least {
			gains = append(gains, c)
		}
	}
	return gains
}

// traffic counts the workload's requests, in both arms of a canary.
func (w *Workload) traffic() float64 {
	if w.Canary == nil {
		return w.Requests
	}
	return w.Requests + w.Canary.BaselineRequests + w.Canary.LeftOut
}

// LargestFirst names the workloads in order of their traffic.
func (r *Result) LargestFirst() []string {
	return slices.SortedFunc(maps.Keys(r.Workloads), func(a, b string) int {
		return cmp.Or(cmp.Compare(r.Workloads[b].traffic(), r.Workloads[a].traffic()), cmp.Compare(a, b))
	})
}

// decide sums up the workloads' verdicts. A tiny workload can fail the candidate and keep it from passing, but its lack of evidence does not speak for the rest.
func (r *Result) decide() {
	names, traffic, all := r.LargestFirst(), map[string]float64{}, 0.0
	for _, name := range names {
		traffic[name] = r.Workloads[name].traffic()
		all += traffic[name]
	}
	tiny, open, stuck := figure.Tiny(traffic), false, false
	r.Failed, r.Gains = []Breach{}, []Gain{}
	for _, name := range names {
		w := r.Workloads[name]
		if w.Share, w.Tiny = figure.Number(traffic[name]/all), tiny[name]; w.Verdict == figure.Inconclusive && !w.Tiny {
			open, stuck = true, stuck || !w.MoreRequests.Known()
		}
		for _, c := range w.Checks {
			if threshold := c.Bound; c.Verdict == figure.Fail {
				if c.Limit == "" {
					threshold = figure.Number(c.Tolerated())
				}
				r.Failed = append(r.Failed, Breach{name, c, threshold})
			}
		}
		for _, c := range w.gains {
			r.Gains = append(r.Gains, Gain{name, c})
		}
	}
	switch verdict := r.Verdict(); {
	case verdict == figure.Fail:
		r.Decision = DoNotWiden
	case verdict == figure.Pass:
		r.Decision = Widen
	case stuck:
		r.Decision = CannotTell
	case open:
		r.Decision = TooEarly
	default:
		r.Decision = WidenInPart
	}
}
