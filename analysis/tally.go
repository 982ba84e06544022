package analysis

import (
	"gonum.org/v1/gonum/floats"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/analysis/trace"
	sampled "github.com/hindcast/hindcast/ingest/sample"
	"github.com/hindcast/hindcast/routing"
)

// entry is a request to be tallied.
type entry struct {
	trace.Entry
	// abandonedUSD, like Attempts, estimates the bill of those that were abandoned. It is nil outside the trace.
	abandonedUSD []float64
}

// The ways in which a request gets its answer.
const (
	byFirstAttempt = iota
	byRetry
	byFallback
	byHedge
	byCache
	byUnlogged // a request row says so, and no row has the attempt
	numWays
)

// The sums that a tally keeps of its requests.
const (
	sumRequests = iota
	sumFellBack
	sumUnplaced // those that may have, for all that the log shows
	sumUnplacedAnswers
	sumLimited // those with a deadline
	sumExhausted
	sumRefused
	sumAmbiguous
	sumQuality
	sumScored
	// The next three are what sampling adds to the variance of the number of requests, of the failed ones, and of their cost.
	sumCountVariance
	sumFailedVariance
	sumCostVariance
	numSums
)

// The sums that it keeps of each route's attempts.
const (
	sumAttempts = iota
	sumCut
	sumUnchecked
	sumTruncated
	sumRecovered
	sumLoggedUSD
	sumLaterLoggedUSD
	sumAbandonedUSD // as logged
	sumLaterAbandonedUSD
	sumEstimated // abandoned attempts whose bill is estimated
	sumEstimatedUSD
	sumLaterEstimatedUSD
	sumUntraced // abandoned attempts that still need an estimate
	sumLaterUntraced
	sumUncosted // answers without a cost
	sumLaterUncosted
	sumUsualUSD // what stands in for them in the logged cost
	sumKnownUSD // all spend, but for the attempts in the next
	sumUnpriced
	sumUnplacedUSD
	sumFixedUSD
	numRouteSums
)

// tally adds up requests. Every sum is weighted by the inverse of the sample rate.
type tally struct {
	sums     [numSums]float64
	ways     [numWays]float64
	outcomes [routing.NumClasses]float64
	routes   map[uint16]*routeTally
	// routeless holds the latencies of the answers that no logged attempt gave.
	failed, routeless, ttft, untilFallback sample
}

type routeTally struct {
	sums    [numRouteSums]float64
	classes [routing.NumClasses]float64
	// answers holds the latencies of its accepted attempts; direct and later those of
	// the requests that it answered from the first step and from a later one.
	answers, direct, later sample
	// firstTokens holds its accepted attempts' times to their first token.
	firstTokens sample
}

func (t *tally) route(i uint16) *routeTally {
	r := t.routes[i]
	if r == nil {
		if t.routes == nil {
			t.routes = map[uint16]*routeTally{}
		}
		r = &routeTally{}
		t.routes[i] = r
	}
	return r
}

// clockSlack is the share of its time by which a request that ran out of it may seem to end early.
const clockSlack = 0.001

func (t *tally) add(e *entry) {
	w, latency := e.Weight, float64(e.LatencyMS)
	var classes routing.ClassSet
	final, fellBack, unplaced, usd := -1, false, false, 0.0
	for i := range e.Attempts {
		a, role := &e.Attempts[i], e.Roles[i]
		t.route(a.Route).add(e, i)
		if role.Later && !fellBack && i > 0 {
			t.untilFallback.add(float64(a.StartMS), w)
		}
		if role.Final {
			final = i
		}
		unplaced = unplaced || role.Unplaced
		classes, fellBack, usd = classes|routing.SetOf(a.Class), fellBack || role.Later, usd+figure.Or(loggedUSD(a), 0)
	}
	t.outcomes[e.Outcome] += w
	switch {
	case e.Outcome != routing.Accepted:
		t.failed.add(latency, w)
	case e.CacheHit:
		t.ways[byCache] += w
		t.routeless.add(latency, w)
	case final < 0 || !e.Attempts[final].Class.Answered():
		t.ways[byUnlogged] += w
		t.routeless.add(latency, w)
	default:
		t.ways[wayOf(e.Roles[final])] += w
		if r := t.route(e.Attempts[final].Route); e.Roles[final].Later {
			r.later.add(latency, w)
		} else {
			r.direct.add(latency, w)
		}
	}
	t.ttft.add(e.TTFTMS, w)
	count := func(sum int, met bool) {
		if met {
			t.sums[sum] += w
		}
	}
	count(sumRequests, true)
	count(sumFellBack, fellBack)
	count(sumUnplaced, unplaced && !fellBack)
	count(sumUnplacedAnswers, unplaced && !fellBack && e.Outcome.Answered())
	count(sumLimited, trace.Known(e.AllowedMS))
	count(sumExhausted, e.Outcome != routing.Accepted && latency >= (1-clockSlack)*e.AllowedMS-1)
	count(sumRefused, classes.Has(routing.Refusal))
	count(sumAmbiguous, classes.Has(routing.Ambiguous))
	count(sumScored, trace.Known(e.Quality))
	t.sums[sumQuality] += w * figure.Or(e.Quality, 0)
	if w > 1 {
		t.sums[sumCountVariance] += w * (w - 1)
		t.sums[sumCostVariance] += w * (w - 1) * usd * usd
		if e.Outcome != routing.Accepted {
			t.sums[sumFailedVariance] += w * (w - 1)
		}
	}
}

func wayOf(r trace.Role) int {
	switch {
	case r.Kind == routing.Hedge:
		return byHedge
	case r.Later:
		return byFallback
	case r.Kind == routing.Retry:
		return byRetry
	}
	return byFirstAttempt
}

func (r *routeTally) add(e *entry, i int) {
	a, role, w := &e.Attempts[i], e.Roles[i], e.Weight
	r.classes[a.Class] += w
	count := func(sum int, met bool) {
		if met {
			r.sums[sum] += w
		}
	}
	count(sumAttempts, true)
	count(sumCut, a.Flags&model.Cut != 0)
	count(sumUnchecked, a.Class == routing.Accepted && !role.Checked)
	count(sumTruncated, role.Truncated)
	count(sumRecovered, a.Flags&model.Recovered != 0)
	if a.Class == routing.Accepted {
		if r.answers.add(float64(a.LatencyMS), w); role.Final {
			r.firstTokens.add(e.TTFTMS-float64(a.StartMS), w)
		}
	}
	sum, amount := sumLoggedUSD, loggedUSD(a)
	switch {
	case !trace.Known(amount):
		sum, amount = sumUncosted, 1
	case !Abandoned(a):
	case amount > 0:
		sum = sumAbandonedUSD
	case e.abandonedUSD == nil:
		sum, amount = sumUntraced, 1
	default:
		r.sums[sumEstimated] += w
		sum, amount = sumEstimatedUSD, e.abandonedUSD[i]
	}
	if r.sums[sum] += w * amount; role.Later {
		r.sums[sum+1] += w * amount // each is followed by its part on later steps
	}
	if sum == sumUncosted || sum == sumUntraced { // these wait for an estimate
		return
	}
	if r.addCost(amount, w); role.Unplaced {
		r.sums[sumUnplacedUSD] += w * amount
	}
}

// addCost counts attempts of one cost, which may be unknown, towards the known spend.
func (r *routeTally) addCost(usd, attempts float64) {
	if trace.Known(usd) {
		r.sums[sumKnownUSD] += usd * attempts
	} else {
		r.sums[sumUnpriced] += attempts
	}
}

// include adds all that other holds.
func (t *tally) include(other *tally) {
	floats.Add(t.sums[:], other.sums[:])
	floats.Add(t.ways[:], other.ways[:])
	floats.Add(t.outcomes[:], other.outcomes[:])
	t.failed.include(&other.failed)
	t.routeless.include(&other.routeless)
	t.ttft.include(&other.ttft)
	t.untilFallback.include(&other.untilFallback)
	for i, r := range other.routes {
		t.route(i).include(r)
	}
}

func (r *routeTally) include(other *routeTally) {
	floats.Add(r.sums[:], other.sums[:])
	floats.Add(r.classes[:], other.classes[:])
	r.answers.include(&other.answers)
	r.firstTokens.include(&other.firstTokens)
	r.direct.include(&other.direct)
	r.later.include(&other.later)
}

// tallies is some requests added up, with every cost that can be estimated.
type tallies struct {
	byGroup []tally
	// abandonedUSD estimates the bill of an abandoned attempt outside the trace.
	abandonedUSD map[workloadRoute]float64
	// sample is nil unless the log is one that a server took.
	sample *sampled.Drawn
}

// tallyAll adds up every request: the trace's, and those that were left out of it.
func (in *Inputs) tallyAll() *tallies {
	if in.whole == nil {
		in.whole = in.tallyRequests(func(int) bool { return true }, in.untraced.byGroup)
	}
	return in.whole
}

// tallyRequests adds up some of the trace's requests, and others that are already tallied by group.
func (in *Inputs) tallyRequests(keep func(request int) bool, others []tally) *tallies {
	all := make([]tally, len(in.Trace.Groups))
	var e entry
	for i := range in.Trace.Requests {
		if !keep(i) {
			continue
		}
		q := &in.Trace.Requests[i]
		e = entry{in.Entry(i, in.owners[q.Group]), e.abandonedUSD[:0]}
		for j := range e.Attempts {
			e.abandonedUSD = append(e.abandonedUSD, in.estimateUSD(i, int(q.First)+j))
		}
		all[q.Group].add(&e)
	}
	traced := make([]float64, len(all))
	for g := range all {
		traced[g] = all[g].sums[sumRequests]
	}
	for i := range others {
		all[i].include(&others[i])
	}
	in.chargeFixed(all, traced)
	return &tallies{all, in.estimateMissing(all), in.opts.Sample}
}
