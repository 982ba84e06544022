package compare

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/routing"
	"github.com/hindcast/hindcast/sim"
)

// Evidence says what the candidate's simulated attempts rest on.
type Evidence struct {
	All  sim.Shares `json:"evidence"`
	Tail sim.Shares `json:"evidence_slowest_1_percent"`
	Gaps []sim.Gap  `json:"gaps"`
}

// Replay runs both policies through the same histories and holds the difference against the limits.
func Replay(ctx context.Context, q sim.Question, limits Limits) (*Result, error) {
	s, err := sim.Simulate(ctx, q)
	if err != nil {
		return nil, err
	}
	r := &Result{
		Method: ByReplay, Candidate: q.Candidate.File, Workloads: map[string]*Workload{},
		Seed: s.Seed, Replications: s.Replications, BaselineHash: s.BaselineHash, Timeline: s.Timeline,
	}
	if q.Baseline != nil {
		r.Baseline = q.Baseline.File
	}
	for name, o := range s.Workloads {
		w := replayed(o)
		judge{limits, tail}.standard(w, func(n figure.Name) Contrast { return paired(w, n) })
		before := rulesOf(q.Baseline, name)
		if before == nil || !reflect.DeepEqual(before, o.Rules) || !reflect.DeepEqual(q.Baseline.Routes, q.Candidate.Routes) {
			w.doubtSmallLog()
			if sim.Unsupported(q.Model, &o.Forecast) {
				w.Obstacles = append(w.Obstacles, "Over a tenth of the candidate's attempts go to a route that the log never saw answer.")
			}
		}
		if before != nil && o.Rules != nil {
			w.Caveats = append(w.Caveats, blindSpots(before, o.Rules, q.Source != model.Source(q.Model))...)
		}
		r.Workloads[name] = w
	}
	r.noteUnmatched(q.Source.Traffic().Groups, q.Baseline, q.Candidate)
	for _, w := range r.Workloads {
		w.conclude()
	}
	return r, nil
}

func replayed(o *sim.Outcome) *Workload {
	w := newWorkload()
	w.Requests, w.Set, w.Baseline, w.Difference = o.Requests, o.Set, o.Baseline, o.Difference
	w.Replayed, w.CandidateLatency = &Evidence{o.Evidence, o.TailEvidence, o.Gaps}, o.AcceptedLatency.All()
	if o.BaselineLatency != nil {
		w.BaselineLatency = o.BaselineLatency.All()
	}
	if o.Rules != nil {
		w.Deadline = o.Rules.Contract.Deadline
	}
	return w
}

// paired reads a contrast off a replay, whose intervals come at one level only.
func paired(w *Workload, n figure.Name) Contrast {
	c := Contrast{Baseline: *w.Baseline.At(n), Candidate: *w.At(n), Difference: *w.Difference.At(n)}.named(n)
	c.reach = func(k, _ float64) (below, above float64) {
		f := c.Difference
		if k == 0 {
			f = c.Candidate
		}
		return f.Value - f.Low, f.High - f.Value
	}
	return c
}

// doubtSmallLog takes back passes that rest on too few requests. The replay is right about
// those, but they may hold none of the rare events on which two policies differ.
func (w *Workload) doubtSmallLog() {
	const fewest = 300 // the least that bounds a p99
	for i := range w.Checks {
		if c := &w.Checks[i]; c.Verdict == Pass && w.Requests < fewest {
			c.Verdict, c.growth = Inconclusive, fewest/w.Requests
		}
	}
}

func rulesOf(p *routing.Policy, workload string) *routing.Workload {
	if p == nil || p.WorkloadIndex(workload) < 0 {
		return nil
	}
	return &p.Workloads[p.WorkloadIndex(workload)]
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

// noteUnmatched keeps traffic that only one policy serves from passing unseen.
func (r *Result) noteUnmatched(groups []model.Group, baseline, candidate *routing.Policy) {
	for _, g := range groups {
		inBaseline := baseline == nil || baseline.MatchWorkload(g.Field) >= 0
		if inBaseline == (candidate.MatchWorkload(g.Field) >= 0) {
			continue
		}
		lacking := "baseline"
		if inBaseline {
			lacking = "candidate"
		}
		w := cmp.Or(r.Workloads[g.Workload], newWorkload())
		obstacle := fmt.Sprintf("The %s has no workload for requests of %q. Add one, or leave them out with --workload.", lacking, g.Workload)
		if r.Workloads[g.Workload] = w; !slices.Contains(w.Obstacles, obstacle) {
			w.Obstacles = append(w.Obstacles, obstacle)
		}
	}
}
