package experiment

import (
	"fmt"
	"math"
	"slices"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/internal/notation"
	"github.com/hindcast/hindcast/routing"
	"github.com/hindcast/hindcast/sim"
)

// Load sets the most that a route must carry, for all workloads together, beside what is known of it.
type Load struct {
	CallsPerMinute  Peak `json:"calls_per_minute"`
	TokensPerMinute Peak `json:"tokens_per_minute"`
	AtOnce          Peak `json:"calls_at_once"`
	// Unseen is set when that is far more than it was seen to carry, and no limit is known.
	Unseen bool `json:"unseen"`

	// cutsUnknown is set when calls are cut on a pool that may or may not go on with them.
	cutsUnknown bool
	// queueUnknown is set when far more calls must wait than were seen to, and the queue may not be that long.
	queueUnknown bool
	finite       bool
}

// Peak is one measure of a route's load. Limit is unknown unless it was stated or found.
type Peak struct {
	Needed figure.Number `json:"needed"`
	Seen   figure.Number `json:"seen"`
	Limit  figure.Number `json:"limit"`
}

// loadsOf judges what one replay asked of each of the traffic's routes, and lists those that may be worse than it supposed.
func loadsOf(traffic *model.Traffic, p *routing.Policy, needed []model.Load, tallies []sim.Tally) (loads []Load, doubtful []int, err error) {
	bindings, err := sim.BindRoutes(traffic, p)
	loads = make([]Load, len(traffic.Routes))
	for _, b := range bindings {
		facts, need := &traffic.Routes[b.Index], needed[b.Index]
		pool, unknown := facts.PoolIn(0).With(b.Limits), math.NaN()
		peak := func(needed, seen, limit float64) Peak {
			return Peak{figure.Number(math.Round(needed)), figure.Number(math.Round(seen)), figure.Number(limit)}
		}
		// A quota says what a hosted API will take, unless it is of tokens that nobody counted. It does not say what a server can do.
		rationed := b.Limits.RequestsPerMinute != nil || b.Limits.Stated() && need.TokensPerMinute > 0
		l := Load{finite: facts.Finite,

			CallsPerMinute:  peak(need.CallsPerMinute, facts.Seen.CallsPerMinute, routing.Or(b.Limits.RequestsPerMinute, unknown)),
			TokensPerMinute: peak(need.TokensPerMinute, facts.Seen.TokensPerMinute, routing.Or(b.Limits.TokensPerMinute, unknown)),
			AtOnce:          peak(need.AtOnce, facts.Seen.AtOnce, unknown),
			Unseen:          pool.Places == 0 && (facts.Finite || !rationed) && facts.Beyond(need),
		}
		if pool.Places > 0 {
			const far = 3
			l.AtOnce.Limit = figure.Number(pool.Places)
			l.queueUnknown = facts.Tightest.Places > 0 && pool.Queue == nil && need.AtOnce > far*max(facts.Seen.AtOnce, float64(pool.Places))
		}
		if need.TokensPerMinute == 0 && need.CallsPerMinute > 0 { // the log has no token counts
			l.TokensPerMinute.Needed, l.TokensPerMinute.Seen = figure.Number(unknown), figure.Number(unknown)
		}
		for i := range tallies {
			l.cutsUnknown = l.cutsUnknown || pool.Reacts() && pool.KeepsCut == nil && tallies[i].Routes[b.Index].Cut > 0
		}
		if loads[b.Index] = l; l.Unseen || l.cutsUnknown || l.queueUnknown {
			doubtful = append(doubtful, b.Index)
		}
	}
	return loads, doubtful, err
}

// worstCase is one way in which the routes in doubt may be worse than a replay supposed.
type worstCase struct {
	policy *routing.Policy
	// These are as in [sim.RunOptions].
	worst            []int
	bounded, drained bool
}

// worstCases lists the replays that the intervals must reach. The smallest server is not the worst for
// every figure: it fails the calls that a larger one would answer late.
func worstCases(traffic *model.Traffic, p *routing.Policy, loads []Load, doubtful []int) (cases []worstCase) {
	if doubtful != nil {
		cases = append(cases, worstCase{policy: p, worst: doubtful})
	}
	if slices.ContainsFunc(loads, func(l Load) bool { return l.Unseen || l.queueUnknown }) {
		cases = append(cases, worstCase{policy: p, worst: doubtful, bounded: true})
	}
	if !slices.ContainsFunc(loads, func(l Load) bool { return l.Unseen }) {
		return cases
	}
	for _, towardsNeeded := range []float64{1. / 3, 2. / 3} {
		between := *p
		between.Routes = slices.Clone(p.Routes)
		for i, l := range loads {
			if at, fewest := p.RouteIndex(traffic.Routes[i].Name), float64(traffic.Routes[i].Tightest.Places); l.Unseen {
				between.Routes[at].Limits.Concurrency = int(math.Round(fewest * math.Pow(max(float64(l.AtOnce.Needed)/fewest, 1), towardsNeeded)))
			}
		}
		cases = append(cases, worstCase{policy: &between})
	}
	return cases
}

// Loads returns the peak load of each route that got attempts.
func (f *Forecast) Loads() map[string]Load {
	loads := map[string]Load{}
	for name, use := range f.Routes {
		loads[name] = use.Load
	}
	return loads
}

// loadErrors returns each figure's error from the waits in a pool being other than the logged ones. A queue
// magnifies any error in the server's speed or in the new calls, and a few rushes decide its tail.
func loadErrors(t *sim.Tally) (errors [figure.Names]float64) {
	const ofLatency, ofFailures = 0.25, 1 // were all of the time in pools new
	moved, values := t.MovedShare(), t.Values()
	for n := range figure.Names {
		switch {
		case n.Unit() == figure.Milliseconds:
			errors[n] = moved * ofLatency * values[n]
		case n == figure.AcceptedRate:
			errors[n] = moved * ofFailures * (1 - values[n])
		case n.Unit() == figure.USD && n != figure.FixedCost: // it is the cut calls that change the bill
			errors[n] = moved * ofFailures * values[n] * figure.Or(values[figure.AbandonedCost]/values[figure.TotalCost], 0)
		}
	}
	return errors
}

// shifts holds how far down and up each figure moves if the doubtful routes are as bad as they may be.
type shifts [figure.Names]struct{ down, up float64 }

func (s *shifts) add(from, to *[figure.Names]float64) {
	for n := range s {
		by := figure.Or(to[n]-from[n], 0)
		s[n].down, s[n].up = min(s[n].down, by), max(s[n].up, by)
	}
}

// stretch makes an interval reach the worst case. A difference gets only what the baseline does not risk as well:
// that the baseline may be worse than it seems is no excuse for a candidate.
func (s *shifts) stretch(n figure.Name, x figure.Figure, baseline *shifts) figure.Figure {
	x.Low, x.High = x.Low+min(s[n].down-baseline[n].down, 0), x.High+max(s[n].up-baseline[n].up, 0)
	return x
}

// loadGaps names the key that would settle each doubt about a route's load, if those doubts move the forecast.
func loadGaps(f *Forecast, route string, keys notation.Keys) (gaps []Gap) {
	const failures = 0.1 // of the failure rate
	moves := func(n figure.Name) bool {
		return max(f.worst[n].up, -f.worst[n].down) > figure.Negligible*f.At(n).Value
	}
	failing, more := 1-f.AcceptedRate.Value, -f.worst[figure.AcceptedRate].down
	if !moves(figure.AcceptedP99) && !moves(figure.CostPerAccepted) && more <= max(failures*failing, FewRequests/f.Counted()) {
		return nil
	}
	l := f.Routes[route].Load
	then := fmt.Sprintf("p99 may be %s and %s of the requests may fail. The intervals reach that far.",
		figure.Milliseconds.Format(f.AcceptedP99.Value+f.worst[figure.AcceptedP99].up), figure.Share.Format(failing+more))
	if l.Unseen {
		gaps = append(gaps, Gap{
			route, fmt.Sprintf("%q must carry %.0f calls a minute and %.0f at once, and was seen to carry %.0f and %.0f. If it can take little more, %s",
				route, l.CallsPerMinute.Needed, l.AtOnce.Needed, l.CallsPerMinute.Seen, l.AtOnce.Seen, then),
			stateCapacity(keys, l.finite),
		})
	}
	if l.queueUnknown {
		gaps = append(gaps, Gap{
			route, fmt.Sprintf("%q must hold %.0f calls at once, and was seen to hold %.0f. The figures suppose that it queues them all; the intervals also cover a queue that turns them away.",
				route, l.AtOnce.Needed, l.AtOnce.Seen),
			keys.Either("Its limits.queue would settle this.", stateElsewhere("the length of its queue")),
		})
	}
	if l.cutsUnknown {
		gaps = append(gaps, Gap{
			route, fmt.Sprintf("The log does not show whether %q goes on with calls that were cut. If it does, %s", route, then),
			keys.Either("Its limits.keeps_cut_calls would settle this.", stateElsewhere("whether it does")),
		})
	}
	return gaps
}

// stateCapacity says how to state what a route can carry. A quota does not say that of a server of one's own.
func stateCapacity(keys notation.Keys, ownServer bool) string {
	switch {
	case ownServer:
		return keys.Either("Its limits.concurrency would settle this.", stateElsewhere("how many calls it serves at once"))
	case keys.RequestRate != "":
		return fmt.Sprintf("Its quota, as %s and %s, would settle this; mind that the gateway also routes by those.", keys.RequestRate, keys.TokenRate)
	}
	return keys.Either("Its limits.concurrency, or its requests_per_minute and tokens_per_minute, would settle this.", stateElsewhere("its quota"))
}

// stateElsewhere is the remedy for a fact that a gateway's config has no key for.
func stateElsewhere(fact string) string {
	return fmt.Sprintf("To settle this, %s and state %s there.", notation.Convert, fact)
}
