package spend

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/internal/phrase"
	"github.com/hindcast/hindcast/routing"
	"github.com/hindcast/hindcast/sim"
	"github.com/hindcast/hindcast/sim/experiment"
)

// response is how spend follows traffic where quotas, queues or budgets may bind. The zero value is in proportion.
type response struct {
	// levels are replays at equal steps of the logarithm of traffic, from 1 on.
	levels []level
	step   float64
	// end, when set, says why nothing is known past the last level.
	end string
}

// level is a replay at some multiple of the traffic, against one at the log's own.
type level struct {
	// dearer is, by workload, the cost of a request as a multiple of today's.
	dearer map[string]float64
	// failing is the share of requests that fail besides today's.
	failing float64
	// limits names what binds. It is empty while spend follows traffic.
	limits string
}

const (
	// responseSteps is how many multiples are replayed, once the farthest has shown that something binds.
	responseSteps = 6
	// Spend follows traffic until the cost of a request moves by costSlack, or failingSlack more of them fail.
	costSlack, failingSlack = 0.02, 0.005
	// Where something binds, a cost whose interval reaches further than mostDoubt is not given.
	mostDoubt = 0.15
	// fewestHistories is enough for the mean cost of a large log, and gives it an interval.
	fewestHistories = 3
	// mostReplayed bounds the requests of a replay of grown traffic, for the sake of memory.
	mostReplayed = 20_000_000
)

// hasLimits reports whether anything that is stated or was found can keep spend from following traffic.
func hasLimits(p *routing.Policy, found []model.RouteFacts) bool {
	limited := func(l routing.Limits) bool { return l.Stated() || l.Concurrency > 0 }
	return hasBudget(p) || slices.ContainsFunc(p.Routes, func(r routing.Route) bool { return limited(r.Limits) }) ||
		slices.ContainsFunc(found, func(r model.RouteFacts) bool { return limited(r.Limits) || r.Finite })
}

// responseOf replays the traffic up, or down, to the farthest multiple that a forecast needs.
func responseOf(ctx context.Context, e *experiment.Experiment, farthest float64) (response, error) {
	if farthest == 1 || !hasLimits(e.Current, e.Model.Traffic().Routes) {
		return response{}, nil
	}
	// The copy's baseline is today's traffic without any scenario's faults, in as few histories as the other levels get.
	e = new(*e)
	e.Runs.Histories = max(experiment.Rough.Histories(int(max(farthest, 1)*float64(len(e.Model.Traffic().Arrivals)))), fewestHistories)
	var err error
	if e.Baseline, err = predictAt(ctx, e, e.Model); err != nil {
		return response{}, err
	}
	last, end, err := levelAt(ctx, e, farthest)
	if err != nil || end == "" && last.limits == "" {
		return response{}, err
	}
	r := response{levels: []level{{}}, step: math.Log(farthest) / responseSteps}
	for i := 1; i <= responseSteps && r.end == "" && err == nil; i++ {
		next := last
		if r.end = end; i < responseSteps {
			next, r.end, err = levelAt(ctx, e, math.Exp(float64(i)*r.step))
		}
		if r.end == "" {
			r.levels = append(r.levels, next)
		}
	}
	return r, err
}

func predictAt(ctx context.Context, e *experiment.Experiment, m *model.Model) (experiment.Prediction, error) {
	predictions, err := experiment.Predict(ctx, sim.NewReplayer(m), e.Runs, e.Current)
	if err != nil {
		return nil, err
	}
	return predictions[0], nil
}

// levelAt replays one multiple of the traffic. end says why that cannot be believed, if so.
func levelAt(ctx context.Context, e *experiment.Experiment, multiple float64) (l level, end string, err error) {
	switch requests := multiple * float64(len(e.Model.Traffic().Arrivals)); {
	case requests > mostReplayed:
		return l, "That is too many requests to replay against the quotas and budgets. Choose a shorter part of the log with --since.", nil
	case multiple < 1 && requests < experiment.FewestForP99:
		return l, "That leaves too few requests to replay against the quotas and budgets. Load a longer log.", nil
	}
	m, err := e.Log.Model.Scaled(multiple * cmp.Or(e.Conditions.Traffic, 1))
	if err != nil {
		return l, "", err
	}
	then, err := predictAt(ctx, e, m)
	if err != nil {
		return l, "", err
	}
	l.dearer = map[string]float64{}
	var requests, usd, moved, diverted, bill, doubt float64
	refusing, unseen, unsure := map[string]bool{}, map[string]bool{}, ""
	for _, name := range sortedKeys(then) {
		was, now := e.Baseline[name], then[name]
		if was == nil {
			continue
		}
		// A check that the log fails matters only once something binds. Any other doubt is about whether it does.
		failed := e.Checks[name].Inconclusive
		for _, reason := range e.Outcome(name, e.Current, now).Inconclusive {
			if unsure = cmp.Or(unsure, reason); !slices.Contains(failed, reason) {
				return l, reason, nil
			}
		}
		requests, l.failing = requests+now.Requests, l.failing+now.Requests*(was.AcceptedRate.Value-now.AcceptedRate.Value)
		if before, after := usdEach(was), usdEach(now); before > 0 && after >= 0 {
			l.dearer[name], usd, moved = after/before, usd+now.Requests*before, moved+now.Requests*math.Abs(after-before)
			c := now.TotalCost
			bill, doubt = bill+c.Value, doubt+max(c.High-c.Value, c.Value-c.Low)
		} else if shift := math.Abs(now.FallbackRate.Value - was.FallbackRate.Value); shift > failingSlack && after != 0 {
			// No multiple of an unknown cost, or of none, says what the diverted requests will cost.
			diverted += now.Requests * shift
		}
		for route, use := range now.Routes {
			if float64(use.Refused)/now.Requests > float64(was.Routes[route].Refused)/was.Requests+failingSlack/10 {
				refusing[route] = true
			}
			if use.Load.Unseen {
				unseen[route] = true
			}
		}
	}
	switch l.failing /= requests; {
	case diverted > failingSlack*requests:
		return l, "Limits then move requests to or from a route that has no price by the token. Replay that month with --traffic.", nil
	case moved <= costSlack*usd && l.failing <= failingSlack:
		return level{}, "", nil
	case doubt > mostDoubt*bill && len(unseen) > 0:
		return l, fmt.Sprintf("Limits then send %s far more than the log saw it carry, and the bill depends on whether it can. State its own limits in the policy.", phrase.List(unseen)), nil
	case doubt > mostDoubt*bill:
		return l, fmt.Sprintf("Limits then bind, and the log does not show the bill to within %.0f%%. hindcast simulate with --traffic says what it lacks.", 100*mostDoubt), nil
	case len(refusing) > 0:
		l.limits = fmt.Sprintf("the quota or queue of %s", phrase.List(refusing))
	case hasBudget(e.Current):
		l.limits = "a fallback budget or a limit of a route"
	default:
		l.limits = "a limit of a route"
	}
	return l, unsure, nil
}

// usdEach returns the cost of a request, without what is fixed.
func usdEach(f *experiment.Forecast) float64 {
	return (f.LoggedCost.Value + f.AbandonedCost.Value) / f.Requests
}

// place returns where a multiple lies among the levels, as an index with a fraction.
func (r *response) place(multiple float64) float64 {
	if r.levels == nil {
		return 0
	}
	return max(math.Log(multiple)/r.step, 0)
}

// reaches reports whether spend is known at a multiple.
func (r *response) reaches(multiple float64) bool {
	return r.end == "" || r.place(multiple) <= float64(len(r.levels)-1)
}

// between reads a value off the levels. Past the last it stays as there.
func (r *response) between(multiple float64, of func(level) float64) float64 {
	if r.levels == nil {
		return of(level{})
	}
	whole, part := math.Modf(min(r.place(multiple), float64(len(r.levels)-1)))
	below, above := of(r.levels[int(whole)]), of(r.levels[min(int(whole)+1, len(r.levels)-1)])
	return below + part*(above-below)
}

func (r *response) dearer(workload string, multiple float64) float64 {
	return r.between(multiple, func(l level) float64 {
		if x, ok := l.dearer[workload]; ok {
			return x
		}
		return 1
	})
}

func (r *response) failing(multiple float64) figure.Number {
	return figure.Number(max(r.between(multiple, func(l level) float64 { return l.failing }), 0))
}

// limits names what binds at a multiple, or is empty.
func (r *response) limits(multiple float64) string {
	if r.levels == nil {
		return ""
	}
	return r.levels[min(int(math.Ceil(r.place(multiple))), len(r.levels)-1)].limits
}
