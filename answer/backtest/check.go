package backtest

import (
	"context"
	"slices"

	"github.com/hindcast/hindcast/analysis"
	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/sim"
	"github.com/hindcast/hindcast/sim/experiment"
)

// Comparison is one workload's figures in one check.
type Comparison struct {
	Requests figure.Number `json:"requests"`
	// Figures holds those that are known on both sides, by their key.
	Figures map[string]Pair `json:"figures"`
	// LogCheck is set in the check that hides nothing.
	*experiment.LogCheck
	// PredictedLatency and ObservedLatency are those of the accepted requests, for charts.
	PredictedLatency figure.Ranking     `json:"-"`
	ObservedLatency  analysis.Latencies `json:"-"`

	histories int
}

// Pair is a prediction beside what happened.
type Pair struct {
	Predicted figure.Figure `json:"predicted"`
	Observed  figure.Figure `json:"observed"`
	// Error is predicted/observed − 1. For the accepted rate it is that of the failure rate.
	Error     figure.Number `json:"relative_error"`
	Agreement Agreement     `json:"agreement"`
}

// Agreement grades a Pair.
type Agreement string

// The grades.
const (
	// Within: the 90% interval holds what was observed.
	Within Agreement = "within"
	// Outside: it does not, which should happen one time in ten.
	Outside Agreement = "outside"
	// Off: the error is beyond noise, allowing for the number of figures checked, and large enough to matter.
	Off Agreement = "off"
)

// Compared lists the figures that are checked, in the order to show them.
var Compared = []figure.Name{
	figure.AcceptedRate, figure.AcceptedP50, figure.AcceptedP99, figure.TTFTP99, figure.CostPerAccepted, figure.AttemptsPerRequest, figure.FallbackRate,
}

// pairOf grades a prediction as within or outside its interval.
func pairOf(n figure.Name, predicted, observed figure.Figure, requests float64) Pair {
	p := Pair{predicted, observed, figure.Number(figure.Ratio(predicted.Value, observed.Value) - 1), Outside}
	rounding := max(figure.Resolution*observed.Value, 0)
	if n.Unit() == figure.Share {
		rounding = 0.5 / requests
	}
	if n == figure.AcceptedRate {
		p.Error = figure.Number(figure.Ratio(1-predicted.Value, 1-observed.Value) - 1)
	}
	if miss, reach := experiment.Miss(predicted, observed); miss <= max(reach, rounding) {
		p.Agreement = Within
	}
	return p
}

// markOff finds the figures that are clearly wrong, among so many that were checked.
func (c *Comparison) markOff(figures int) {
	requests, allowance := float64(c.Requests), experiment.Allowance(figures, c.histories)
	for _, n := range Compared {
		p, ok := c.Figures[n.Key()]
		if !ok {
			continue
		}
		miss, reach := experiment.Miss(p.Predicted, p.Observed)
		share := 0.04
		if n.Unit() == figure.Milliseconds {
			share = 0.1
		}
		// With only a request or two beyond it, a quantile is their luck.
		_, level := n.Quantile()
		off := miss > allowance*reach && miss > experiment.Matters(n.Unit(), p.Observed.Value, requests, share) && (1-level)*requests >= experiment.FewRequests
		if c.LogCheck != nil {
			// The check that every command makes decides; more figures are marked only once it has failed.
			off = off && len(c.Mismatches) > 0 || slices.ContainsFunc(c.Mismatches, func(m experiment.Mismatch) bool { return m.Key == n.Key() })
		}
		if off {
			p.Agreement = Off
			c.Figures[n.Key()] = p
		}
	}
}

// replayAll sets the current policy's replay beside the log, by the check that every other command makes.
func (c *Check) replayAll(ctx context.Context, q Question) error {
	log := *q.Inputs
	log.Current, log.Inferred, log.Candidates = c.predicted.policy, c.predicted.inferred, nil
	e, err := experiment.New(ctx, &log, experiment.Setup{Seed: q.Seed, Effort: experiment.Quick, Unmodelled: q.Unmodelled})
	if err != nil {
		return err
	}
	for name, observed := range log.MeasureWorkloads() {
		if f := e.Baseline[name]; f != nil && observed.Requests >= FewestRequests {
			c.Workloads[name] = compare(f, &f.Set, observed, e.Runs)
			c.Workloads[name].LogCheck = new(e.Checks[name])
		}
	}
	return nil
}

func (c *Check) run(ctx context.Context, q Question) error {
	in := q.Inputs
	c.Inferred, c.Workloads = c.predicted.inferred, map[string]*Comparison{}
	if c.From, c.To = c.fitted.name, c.predicted.name; c.Kind == Replay {
		return c.replayAll(ctx, q)
	}
	blind, err := in.Model.Without(c.hidden, model.Options{Logged: c.fitted.policy, Routes: in.Routes})
	if err != nil {
		return err
	}
	source, err := c.view(blind)
	if err != nil {
		return err
	}
	// A sample's weights were fitted to how its requests went, which is what is hidden here.
	replayer := sim.NewReplayer(experiment.Unweighted(source))
	runs := experiment.Runs{Seed: q.Seed, Histories: experiment.Full.Histories(2 * len(source.Traffic().Arrivals))}
	predictions, err := experiment.Predict(ctx, replayer, runs, c.predicted.policy)
	if err != nil {
		return err
	}
	var next map[string]*experiment.Draws
	if !c.Counts {
		length := float64(len(c.predicted.requests)) / float64(len(c.fitted.requests))
		periods := experiment.PeriodsOfLength(replayer, blind.Incidents(), c.fitted.policy, length)
		if next, err = periods.Replay(ctx, runs, c.predicted.policy, predictions[0]); err != nil {
			return err
		}
	}
	for name, observed := range in.MeasureRequests(c.tested) {
		f := predictions[0][name]
		// A policy that lacks a workload makes no prediction of it.
		if f == nil || observed.Requests < FewestRequests || f.Unserved() {
			continue
		}
		predicted := f.Set
		if draws := next[name]; draws != nil {
			predicted = widened(f.Set, draws.Set())
		}
		c.Workloads[name] = compare(f, &predicted, observed, runs)
	}
	return nil
}

// widened returns a prediction with intervals that also reach as far as another period's.
func widened(predicted, another figure.Set) figure.Set {
	return figure.NewSet(func(n figure.Name) figure.Figure {
		x, y := *predicted.At(n), another.At(n)
		if y.Known() {
			x.Low, x.High = min(x.Low, y.Low), max(x.High, y.High)
		}
		return x
	})
}

// view returns the traffic to replay. Another version's requests meet breakers and
// budgets of their own, so they are left out, unless there is a provider's quota or places to share.
func (c *Check) view(m *model.Model) (model.Source, error) {
	if !c.Counts {
		return experiment.Subset(m, func(i int) bool { return c.fitted.has(m.LoggedRequest(i)) }), nil
	}
	focused, err := experiment.Focus(m, func(i int) bool { return c.tested(m.LoggedRequest(i)) })
	if err != nil || slices.ContainsFunc(m.Traffic().Routes, func(r model.RouteFacts) bool { return r.Limits.Stated() || r.Pools != nil }) {
		return focused, err
	}
	return experiment.Subset(focused, func(i int) bool { return c.predicted.has(m.LoggedRequest(i)) }), nil
}

func compare(f *experiment.Forecast, predicted *figure.Set, observed *analysis.Measures, runs experiment.Runs) *Comparison {
	c := &Comparison{
		Requests: observed.Requests, Figures: map[string]Pair{}, histories: runs.Histories,
		PredictedLatency: f.AcceptedLatency, ObservedLatency: observed.Latencies(figure.AcceptedLatency),
	}
	for _, n := range Compared {
		guess, seen := *predicted.At(n), *observed.At(n)
		// A chain without a fallback would score a point for predicting that nothing falls back.
		if guess.Known() && seen.Known() && (n != figure.FallbackRate || guess.High > 0 || seen.Value > 0) {
			c.Figures[n.Key()] = pairOf(n, guess, seen, float64(observed.Requests))
		}
	}
	return c
}
