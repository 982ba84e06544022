package compare

import (
	"cmp"
	"context"
	"fmt"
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
		if sim.Unsupported(q.Model, &o.Forecast) && s.BaselineHash != q.Candidate.Hash() {
			w.Obstacles = append(w.Obstacles, "Over a tenth of the candidate's attempts go to a route that the log never saw answer.")
		}
		if primaryMoves(q.Baseline, o.Rules) {
			w.Caveats = append(w.Caveats, "The candidate sends first attempts to another route. A replay cannot see answer quality; a canary can.")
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

// primaryMoves reports whether the candidate's first step has a route that the baseline's lacks.
func primaryMoves(baseline *routing.Policy, candidate *routing.Workload) bool {
	if baseline == nil || candidate == nil || baseline.WorkloadIndex(candidate.Name) < 0 {
		return false
	}
	before := routesOf(baseline.Workloads[baseline.WorkloadIndex(candidate.Name)].Chain[0])
	return slices.ContainsFunc(routesOf(candidate.Chain[0]), func(route string) bool { return !slices.Contains(before, route) })
}

func routesOf(step routing.Step) []string {
	if len(step.Routes) == 0 {
		return []string{step.Route}
	}
	var names []string
	for _, member := range step.Routes {
		names = append(names, member.Route)
	}
	return names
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
