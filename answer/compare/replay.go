package compare

import (
	"context"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"

	"github.com/hindcast/hindcast/analysis"
	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/routing"
	"github.com/hindcast/hindcast/sim/experiment"
)

// Evidence says what the candidate's simulated attempts rest on.
type Evidence struct {
	All   experiment.Shares          `json:"evidence"`
	Tail  experiment.Shares          `json:"evidence_slowest_1_percent"`
	Gaps  []experiment.Gap           `json:"gaps"`
	Loads map[string]experiment.Load `json:"peak_load"`
}

// Replay runs a candidate through the same histories as the baseline, and holds the difference against the limits.
func Replay(ctx context.Context, e *experiment.Experiment, c experiment.Candidate, limits Limits) (*Result, error) {
	tried, err := e.Try(ctx, c)
	if err != nil {
		return nil, err
	}
	r := &Result{Method: ByReplay, Candidate: c.Policy.File, Workloads: map[string]*Workload{}}
	if r.replayedIn(tried); !e.ByLog() {
		r.Baseline = e.Log.Current.File
	}
	measured := e.Log.MeasureWorkloads()
	for name, o := range tried.Workloads {
		w := replayed(o)
		if len(o.Mismatches) == 0 {
			w.check(limits.For(name), o.Contrast, figure.Tail)
		}
		before := e.Rules(e.Current, name)
		if e.ByLog() || !reflect.DeepEqual(before, o.Rules) || !reflect.DeepEqual(e.Current.Routes, tried.Policy.Routes) {
			w.doubtSmallLog(measured[name])
		}
		switch {
		case o.Rules == nil:
			w.Caveats = append(w.Caveats, "The candidate has no workload for these requests, so they all fail. Add one, or leave them out with --workload.")
		case before != nil && !e.ByLog():
			w.Caveats = append(w.Caveats, blindSpots(before, o.Rules, len(e.Conditions.Faults) > 0)...)
		}
		if w.conclude(); e.Log.Sampled() {
			w.blameSample(name)
		}
		r.Workloads[name] = w
	}
	r.decide()
	r.MonthlyCost = e.Monthly(tried.Workloads)
	r.Coping, err = e.Cope(ctx, tried.Policy)
	return r, err
}

func (r *Result) replayedIn(tried *experiment.Result) {
	r.Seed, r.Replications, r.BaselineHash, r.Timeline = tried.Seed, tried.Replications, tried.BaselineHash, tried.Timeline
}

func replayed(o *experiment.Outcome) *Workload {
	w := newWorkload()
	w.Requests, w.Set, w.Baseline, w.Difference, w.LogCheck = o.Requests, o.Set, o.Baseline, o.Difference, o.LogCheck
	w.Evidence, w.BaselineLatency, w.CandidateLatency = &Evidence{o.Evidence, o.TailEvidence, o.Gaps, o.Loads()}, o.BaselineLatency, o.AcceptedLatency
	if o.Rules != nil {
		w.Deadline = o.Rules.Contract.Deadline
	}
	return w
}

// doubtSmallLog takes back passes that rest on too few requests. The replay is right about
// those, but they may hold none of the rare events on which two policies differ.
func (w *Workload) doubtSmallLog(measured *analysis.Measures) {
	const fewest, fewestForP95 = experiment.FewestForP99, experiment.FewestForP99 / 5
	for i := range w.Checks {
		c, growth := &w.Checks[i], fewest/w.Requests
		if c.Key == figure.TTFTP95.Key() && measured != nil { // only some of the requests may stream
			growth = max(growth, fewestForP95/measured.Latencies(figure.FirstToken).Weight())
		}
		if c.Verdict == figure.Pass && growth > 1 {
			c.Verdict, c.Growth = figure.Inconclusive, growth
		}
	}
}

// blameSample gives the way out of checks that are left open. More traffic is none, since it would only be sampled more thinly.
func (w *Workload) blameSample(name string) {
	var open []string
	for _, c := range w.Checks {
		if c.Verdict == figure.Inconclusive && !c.Advisory && c.Difference.Known() {
			open = append(open, c.Label)
		}
	}
	if w.MoreRequests = figure.Number(math.NaN()); w.Verdict == figure.Inconclusive && len(w.Inconclusive) == 0 && open != nil {
		w.Doubt(experiment.SampleDoubt("what was read of %q does not settle %s", name, strings.Join(open, " or ")))
		w.Obstacles = w.Inconclusive
	}
}

// blindSpots names the changes whose harm a replay need not show. stressed: it had a scenario.
func blindSpots(before, after *routing.Workload, stressed bool) (caveats []string) {
	first := map[string]bool{}
	for _, m := range before.Chain[0].Members() {
		first[m.Route] = true
	}
	if slices.ContainsFunc(after.Chain[0].Members(), func(m routing.Member) bool { return !first[m.Route] }) {
		caveats = append(caveats, "The candidate sends first attempts to another route. A replay cannot see answer quality; a canary can.")
	}
	if len(after.Chain) < len(before.Chain) && !stressed {
		caveats = append(caveats, fmt.Sprintf("The candidate has fewer fallbacks, which may matter more than in this log. Try --scenario %s:outage:20m.", after.Chain[0].Members()[0].Route))
	}
	return caveats
}
