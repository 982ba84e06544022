package explore

import (
	"time"

	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/routing"
	"github.com/hindcast/hindcast/sim"
	"github.com/hindcast/hindcast/sim/experiment"
)

// Trend is a workload's requests in equal slices of time, in one history.
type Trend []Slice

// Slice counts the requests that arrived in one of them.
type Slice struct {
	Middle time.Time
	// Slow ones were accepted, but later than the p99 of today's policy.
	Requests, Failed, Slow float64
}

const slicesPerTrend = 96

// trendsOf replays a deployed policy once, and returns each workload's trend: over the log, or around its fault.
func trendsOf(e *experiment.Experiment, p *routing.Policy) (map[string]Trend, error) {
	if e.Log.Sampled() { // its stretches do not show what lay between them
		return nil, nil
	}
	traffic, o := e.Replayer.Traffic(), e.Runs.History(0)
	from, to := traffic.Covered().Ends()
	if len(e.Conditions.Faults) > 0 {
		start, end := e.Scenario().Window()
		from, to = max(from, start.Add(start.Sub(end))), min(to, end.Add(end.Sub(start)))
		_, last := e.Scenario().Requests(from, to)
		o.Spans = []sim.Span{{To: last, Weight: 1}}
	}
	width, trends := to.Sub(from)/slicesPerTrend+1, map[string]Trend{}
	byTally, slowMS := make([]Trend, len(e.Replayer.Workloads())), make([]float64, len(e.Replayer.Workloads()))
	for i, name := range e.Replayer.Workloads() {
		if f := e.Baseline[name]; f != nil {
			trends[name] = make(Trend, slicesPerTrend)
			byTally[i], slowMS[i] = trends[name], f.AcceptedP99.Value
		}
		for j := range byTally[i] {
			byTally[i][j].Middle = from.Add(width*time.Duration(j) + width/2).UTC()
		}
	}
	o.Ended = func(end *sim.Ending) {
		at := traffic.Arrivals[end.Request].At
		if at < from || at > to || byTally[end.Tally] == nil {
			return
		}
		s := &byTally[end.Tally][at.Sub(from)/width]
		s.Requests, s.Failed = s.Requests+end.Requests, s.Failed+end.Requests-end.Accepted
		if model.Milliseconds(end.Latency) > slowMS[end.Tally] {
			s.Slow += end.Accepted
		}
	}
	_, err := e.Replayer.Run(p, o)
	return trends, err
}
