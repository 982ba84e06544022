package explore

import (
	"time"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/routing"
	"github.com/hindcast/hindcast/sim"
	"github.com/hindcast/hindcast/sim/experiment"
)

// Course is how one workload's requests fare over time under a policy.
type Course struct {
	// Slices cover the log, or the time around its fault, in one history. A sampled table has none.
	Slices []Slice
	// SlowMS is the latency past which an answer counts as slow there.
	SlowMS float64
	// During is for the requests that arrive while the fault lasts, over a few histories. It has no intervals.
	During figure.Set
}

// Slice counts the requests that arrived in one of equal periods.
type Slice struct {
	Middle time.Time
	// Slow ones were accepted, but only after [Course.SlowMS].
	Requests, Failed, Slow float64
}

const slicesPerCourse = 96

// follower follows one workload through replays.
type follower struct {
	*experiment.Experiment
	workload string
	slowMS   float64
	// The slices cover from to to, and the fault start to end. Without one, those two are equal.
	from, to, start, end routing.Time
}

// courseOf replays a deployed policy.
func courseOf(e *experiment.Experiment, p *routing.Policy, workload string) (c Course, err error) {
	if e.Log.Sampled() || e.Baseline[workload] == nil { // a sample's stretches do not show what lay between them
		return c, nil
	}
	// A long hang lifts p99 to the timeout, and would then not show.
	const timesMedian = 5
	c.SlowMS = min(e.Baseline[workload].AcceptedP99.Value, timesMedian*e.Baseline[workload].AcceptedP50.Value)
	f, runs := follower{Experiment: e, workload: workload, slowMS: c.SlowMS}, e.Runs
	f.from, f.to = e.Replayer.Traffic().Covered().Ends()
	if runs.Histories = 1; len(e.Conditions.Faults) > 0 {
		f.start, f.end = e.Scenario().Window()
		length := f.end.Sub(f.start)
		f.from, f.to = max(f.from, f.start.Add(-length)), min(f.to, f.end.Add(length))
		_, last := e.Scenario().Requests(f.from, f.to)
		runs.Spans, runs.Histories = []sim.Span{{To: last, Weight: 1}}, experiment.Rough.Histories(last)
	}
	var during figure.Tally
	for h := 0; h < runs.Histories && err == nil; h++ {
		var slices []Slice
		if slices, err = f.replay(p, runs.History(h), &during); h == 0 {
			c.Slices = slices
		}
	}
	hours := float64(runs.Histories) * f.end.Sub(f.start).Hours()
	during.FixedUSD = e.Baseline[workload].FixedCost.Value * hours / e.Replayer.Traffic().Hours()
	c.During = figure.NewSet(func(n figure.Name) figure.Figure { return figure.Exact(during.Value(n)) })
	return c, err
}

func (f follower) replay(p *routing.Policy, o sim.RunOptions, during *figure.Tally) ([]Slice, error) {
	slices, width := make([]Slice, slicesPerCourse), f.to.Sub(f.from)/slicesPerCourse+1
	for i := range slices {
		slices[i].Middle = f.from.Add(width*time.Duration(i) + width/2).UTC()
	}
	arrivals, names := f.Replayer.Traffic().Arrivals, f.Replayer.Workloads()
	o.Ended = func(e *sim.Ending) {
		at := arrivals[e.Request].At
		if at < f.from || at > f.to || names[e.Tally] != f.workload {
			return
		}
		s := &slices[at.Sub(f.from)/width]
		if s.Requests, s.Failed = s.Requests+e.Requests, s.Failed+e.Requests-e.Accepted; model.Milliseconds(e.Latency) > f.slowMS {
			s.Slow += e.Accepted
		}
		if f.start <= at && at < f.end {
			count(during, e)
		}
	}
	_, err := f.Replayer.Run(p, o)
	return slices, err
}

func count(t *figure.Tally, e *sim.Ending) {
	if t.Add(&e.Totals, 1); e.Accepted > 0 {
		t.AcceptedLatency.Add(e.Latency, e.Accepted)
	}
	if e.TTFT > 0 {
		t.TTFT.Add(e.TTFT, e.Requests)
	}
}
