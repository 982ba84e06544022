package backtest

import (
	"context"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/hindcast/hindcast/analysis"
	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/routing"
	"github.com/hindcast/hindcast/sim"
)

// Comparison is one workload's figures in one check.
type Comparison struct {
	Requests figure.Number `json:"requests"`
	// Figures holds those that are known on both sides, by their key.
	Figures map[string]Pair `json:"figures"`
	// PredictedLatency and ObservedLatencyAt describe the accepted requests, for charts.
	PredictedLatency  *sim.Histogram              `json:"-"`
	ObservedLatencyAt func(level float64) float64 `json:"-"`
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
	// Off: the error is over twice the interval's reach, and large enough to matter.
	Off Agreement = "off"
)

// Compared lists the figures that are checked, in the order to show them.
var Compared = []figure.Name{
	figure.AcceptedRate, figure.AcceptedP50, figure.AcceptedP99, figure.TTFTP99, figure.CostPerAccepted, figure.AttemptsPerRequest, figure.FallbackRate,
}

// matters returns the least error that could change a decision.
func matters(n figure.Name, observed, requests float64) float64 {
	const someRequests = 5
	switch n.Unit() {
	case figure.Share:
		return max(0.2*min(observed, 1-observed), someRequests/requests)
	case figure.Milliseconds:
		return 0.1 * observed
	default:
		return 0.04 * observed
	}
}

func pairOf(n figure.Name, predicted, observed figure.Figure, requests float64) Pair {
	p := Pair{predicted, observed, figure.Number(figure.Ratio(predicted.Value, observed.Value) - 1), Off}
	if n == figure.AcceptedRate {
		p.Error = figure.Number(figure.Ratio(1-predicted.Value, 1-observed.Value) - 1)
	}
	miss, reach := predicted.Value-observed.Value, math.Hypot(predicted.Value-predicted.Low, observed.High-observed.Value)
	if miss < 0 {
		miss, reach = -miss, math.Hypot(predicted.High-predicted.Value, observed.Value-observed.Low)
	}
	const rounding = 0.002 // of a latency histogram
	switch small := matters(n, observed.Value, requests); {
	case miss <= reach || n.Unit() != figure.Share && miss <= rounding*observed.Value || miss*requests < 0.5 && n.Unit() == figure.Share:
		p.Agreement = Within
	case miss <= 2*reach || miss <= small:
		p.Agreement = Outside
	}
	return p
}

func (c *Check) run(ctx context.Context, q Question) error {
	in := q.Inputs
	c.Inferred, c.Workloads = c.predicted.inferred, map[string]*Comparison{}
	c.From, c.To = c.fitted.name, c.predicted.name
	m := in.Model
	if c.hidden != nil {
		var err error
		if m, err = m.Without(c.hidden, model.Options{Logged: c.fitted.policy, Routes: in.Routes}); err != nil {
			return err
		}
	}
	tallied := c.tested
	if !c.Counts {
		tallied = c.fitted.has
	}
	source, err := c.setApart(m, tallied)
	if err != nil {
		return err
	}
	const work, least, most = 1_500_000, 8, 64
	o := sim.Options{Seed: q.Seed, Replications: min(max(work/len(source.traffic.Arrivals), least), most)}
	if c.Kind == Replay {
		o.Replications = least
	}
	replayer := sim.NewReplayer(source)
	predictions, err := replayer.Predict(ctx, []*routing.Policy{c.predicted.policy}, o)
	if err != nil {
		return err
	}
	var periods [][]sim.Tally
	if !c.Counts {
		if periods, err = source.byPeriod(replayer, c.predicted.policy, q.Seed); err != nil {
			return err
		}
	}
	for name, observed := range in.MeasureRequests(c.tested) {
		if f := predictions[0].Workload(testedPrefix + name); f != nil && observed.Requests >= FewestRequests {
			if periods != nil {
				widen(f, periods, slices.Index(replayer.Workloads(), f.Workload), float64(observed.Requests))
			}
			c.Workloads[name] = compare(f, observed)
		}
	}
	return nil
}

// byPeriod replays the tallied requests in a few consecutive parts.
func (p *partition) byPeriod(replayer *sim.Replayer, policy *routing.Policy, seed uint64) ([][]sim.Tally, error) {
	periods := make([][]sim.Tally, 8)
	for i := range periods {
		edge := func(i int) int { return p.tallied.From + i*(p.tallied.To-p.tallied.From)/len(periods) }
		var err error
		if periods[i], err = replayer.Run(policy, sim.RunOptions{Seed: seed, Spans: []sim.Span{{From: edge(i), To: edge(i + 1), Weight: 1}}}); err != nil {
			return nil, err
		}
	}
	return periods, nil
}

// widen turns a forecast for the fitted period into one for another period of so many
// requests, by how much the parts of the fitted period differ among themselves.
func widen(f *sim.Forecast, periods [][]sim.Tally, workload int, requests float64) {
	for _, n := range Compared {
		var values []float64
		for _, tallies := range periods {
			if x := tallies[workload].Value(n); !math.IsNaN(x) {
				values = append(values, x)
			}
		}
		parts := float64(len(values))
		if parts < 2 {
			continue
		}
		half := figure.T90(parts) * stat.StdDev(values, nil) * math.Sqrt((1+f.Requests/requests)/parts)
		x := f.At(n)
		x.Low, x.High = max(x.Value-math.Hypot(x.Value-x.Low, half), 0), x.Value+math.Hypot(x.High-x.Value, half)
		if n.Unit() == figure.Share {
			x.High = min(x.High, 1)
		}
	}
}

func compare(f *sim.Forecast, observed *analysis.Measures) *Comparison {
	c := &Comparison{observed.Requests, map[string]Pair{}, f.AcceptedLatency, observed.AcceptedLatencyAt}
	for _, n := range Compared {
		predicted, seen := *f.At(n), *observed.At(n)
		// A chain without a fallback would score a point for predicting that nothing falls back.
		if predicted.Known() && seen.Known() && (n != figure.FallbackRate || predicted.High > 0 || seen.Value > 0) {
			c.Figures[n.Key()] = pairOf(n, predicted, seen, float64(observed.Requests))
		}
	}
	return c
}

// partition is a model whose tested requests are tallied apart from the rest, which still load breakers, budgets and quotas.
type partition struct {
	*model.Model
	traffic model.Traffic
	// tallied runs from the first of those requests to the last.
	tallied sim.Span
}

func (p *partition) Traffic() *model.Traffic { return &p.traffic }

const testedPrefix, restName = "tested ", "rest"

func (c *Check) setApart(m *model.Model, tallied func(int) bool) (*partition, error) {
	p := &partition{m, *m.Traffic(), sim.Span{From: math.MaxInt}}
	t, groups := &p.traffic, len(p.traffic.Groups)
	if 2*groups > math.MaxUint16 {
		return nil, fmt.Errorf("the log has %d combinations of workload, policy_version and matched fields, too many to check; narrow it with --workload", groups)
	}
	// Another version's requests meet breakers and budgets of their own, but a provider's quota is shared.
	shared := c.Counts && slices.ContainsFunc(t.Routes, func(r model.RouteFacts) bool { return r.Limits.Stated() })
	t.Groups, t.OutputTokens, t.Arrivals = slices.Repeat(t.Groups, 2), slices.Repeat(t.OutputTokens, 2), slices.Clone(t.Arrivals)
	for g := range groups {
		rest, tested := &t.Groups[g], &t.Groups[groups+g]
		rest.Workload, tested.Workload = restName, testedPrefix+tested.Workload
		if !shared && (!c.Counts || rest.Field(VersionField) != c.predicted.name) {
			rest.Fields = nil // no workload of the policy matches it
		}
	}
	for i := range t.Arrivals {
		if tallied(m.LoggedRequest(i)) {
			p.tallied.From, p.tallied.To = min(p.tallied.From, i), i+1
			t.Arrivals[i].Group += uint16(groups)
		}
	}
	return p, nil
}
