package analysis

import (
	"maps"
	"math"
	"slices"

	"github.com/hindcast/hindcast/analysis/figure"
	sampled "github.com/hindcast/hindcast/ingest/sample"
	"github.com/hindcast/hindcast/routing"
)

// sampling is the variance that sampling adds to a count, per request counted. It is 0 for a whole log.
type sampling float64

// share returns part/whole with Wilson's interval.
func (s sampling) share(part, whole float64) figure.Figure {
	p, k := min(figure.Ratio(part, whole), 1), figure.Z90*figure.Z90*float64(s)/whole
	if s == 0 {
		return figure.Exact(p)
	}
	centre, half := (p+k/2)/(1+k), math.Sqrt(k*p*(1-p)+k*k/4)/(1+k)
	return figure.Figure{Value: p, Low: max(min(centre-half, p), 0), High: min(max(centre+half, p), 1)}
}

func (s sampling) quantile(values *sample, level float64) figure.Figure {
	n, f := values.Weight(), figure.Exact(values.Quantile(level))
	if levels := s.share(level*n, n); s > 0 && n > 0 {
		f.Low, f.High = values.Quantile(levels.Low), values.Quantile(levels.High)
	}
	return f
}

func (s sampling) latency(values *sample) Latency {
	return Latency{figure.Number(values.Weight()), s.quantile(values, 0.5), s.quantile(values, 0.95), s.quantile(values, 0.99)}
}

// around returns a figure that cannot be negative.
func around(value, halfWidth float64) figure.Figure {
	return figure.Figure{Value: value, Low: max(value-halfWidth, 0), High: value + halfWidth}
}

// estimateDoubt returns the half-width for a part of the estimated bill. Nobody saw the abandoned
// answers: each one's length may be off by its own size, and all of them by a tenth.
func (r *routeTally) estimateDoubt(usd float64) float64 {
	return usd * figure.Z90 * math.Sqrt(0.1*0.1+1/max(r.sums[sumEstimated], 1))
}

// negligible is the share of requests that may lack a value before the figure is unknown.
const negligible = 0.01

// recoveryDoubt is the share of the recovered attempts that may be wrong.
const recoveryDoubt = 0.25

// ofFailures returns the sampling of the accepted rate. A sample that keeps failures more often than answers is surer of it than of other shares.
func (t *tally) ofFailures() sampling {
	n, accepted := t.sums[sumRequests], t.outcomes[routing.Accepted]
	if accepted == 0 || accepted == n {
		return sampling(t.sums[sumCountVariance] / n)
	}
	failed := n - accepted
	return sampling((accepted*t.sums[sumFailedVariance]/failed + failed*(t.sums[sumCountVariance]-t.sums[sumFailedVariance])/accepted) / n)
}

// measures reads the figures. drawn is nil unless the log is a sample that a server took.
func (t *tally) measures(routes []routing.Route, drawn *sampled.Drawn) *Measures {
	n := t.sums[sumRequests]
	s := sampling(t.sums[sumCountVariance] / n)
	m := &Measures{
		Requests: figure.Number(n), Routes: map[string]*RouteMeasures{}, Failures: countsOf(t.outcomes),
		PrimaryRate: s.share(t.ways[byFirstAttempt], n), RescuedByRetry: s.share(t.ways[byRetry], n),
		RescuedByFallback: s.share(t.ways[byFallback], n), RescuedByHedge: s.share(t.ways[byHedge], n), FromCache: s.share(t.ways[byCache], n),
		Unlogged: s.share(t.ways[byUnlogged], n), DeadlineExhausted: s.share(t.sums[sumExhausted], t.sums[sumLimited]),
		Refused: s.share(t.sums[sumRefused], n), Ambiguous: s.share(t.sums[sumAmbiguous], n),
		Quality: figure.Number(figure.Ratio(t.sums[sumQuality], t.sums[sumScored])),
	}
	delete(m.Failures, routing.Accepted)
	var all routeTally
	for _, i := range slices.Sorted(maps.Keys(t.routes)) {
		all.include(t.routes[i])
	}
	for i, r := range t.routes {
		m.Routes[routes[i].Name] = r.measures(s, &all)
	}
	attempts := all.sums[sumAttempts]
	m.Attempts, m.Health = figure.Number(attempts), all.health(s)
	m.Direct, m.UntilFallback, m.AfterFallback = s.latency(&all.direct), s.latency(&t.untilFallback), s.latency(&all.later)
	totals := t.totals(&all)
	for name, s := range map[figure.Name]sampling{figure.AcceptedRate: t.ofFailures(), figure.FallbackRate: s} {
		part, whole, _ := totals.Terms(name)
		*m.At(name) = s.share(part, whole)
	}
	m.set(totals, figure.AttemptsPerRequest, math.Hypot(recoveryDoubt*all.sums[sumRecovered], figure.Z90*math.Sqrt(float64(s)*math.Abs(attempts-n))))
	t.setLatencies(m, &all, s)
	t.setCosts(m, totals, &all, drawn.Counted(all.sums[sumLoggedUSD]+all.sums[sumAbandonedUSD]))
	t.allowForUnplaced(m, &all)
	return m
}

func (t *tally) setLatencies(m *Measures, all *routeTally, s sampling) {
	accepted, every := &m.latencies[figure.AcceptedLatency], &m.latencies[figure.AnyLatency]
	for _, part := range []*sample{&all.direct, &all.later, &t.routeless} {
		accepted.include(part)
	}
	every.include(accepted)
	// Where failures often have no latency, the rest are no fair sample of all requests.
	if every.include(&t.failed); every.Weight() < (1-negligible)*t.sums[sumRequests] {
		*every = sample{}
	}
	m.latencies[figure.FirstToken].include(&t.ttft)
	for n := range figure.Names {
		if of, level := n.Quantile(); level > 0 {
			*m.At(n) = s.quantile(&m.latencies[of], level)
		}
	}
}

// totals returns what the standard figures are read from. all is the sum of the routes.
func (t *tally) totals(all *routeTally) *figure.Totals {
	sums := &all.sums
	totals := &figure.Totals{
		Requests: t.sums[sumRequests], Accepted: t.outcomes[routing.Accepted], Attempts: sums[sumAttempts], FellBack: t.sums[sumFellBack],
		LoggedUSD: sums[sumLoggedUSD], AbandonedUSD: sums[sumAbandonedUSD] + sums[sumEstimatedUSD],
		FallbackUSD: sums[sumLaterLoggedUSD] + sums[sumLaterAbandonedUSD] + sums[sumLaterEstimatedUSD], FixedUSD: sums[sumFixedUSD],
	}
	if t.ways[byUnlogged] > negligible*totals.Accepted {
		totals.LoggedUSD, totals.FallbackUSD = math.NaN(), math.NaN()
	}
	return totals
}

// set reads a figure from the totals. doubt is the half-width of its amount, before any division.
func (m *Measures) set(totals *figure.Totals, name figure.Name, doubt float64) {
	amount, per, isRatio := totals.Terms(name)
	if *m.At(name) = around(amount, doubt); isRatio {
		*m.At(name) = m.At(name).Times(figure.Ratio(1, per))
	}
}

// setCosts gives the logged cost no error from sampling if a server counted it. Its part on fallbacks still has one.
func (t *tally) setCosts(m *Measures, totals *figure.Totals, all *routeTally, counted bool) {
	drawn, guessed := figure.Z90*math.Sqrt(t.sums[sumCostVariance])+all.sums[sumUsualUSD], all.estimateDoubt(all.sums[sumEstimatedUSD])
	drawnLater := figure.Or(drawn*math.Sqrt(totals.FallbackUSD/(totals.LoggedUSD+totals.AbandonedUSD)), 0)
	if counted {
		drawn = 0
	}
	m.set(totals, figure.LoggedCost, drawn)
	m.set(totals, figure.AbandonedCost, guessed)
	m.set(totals, figure.FixedCost, 0)
	m.set(totals, figure.TotalCost, math.Hypot(drawn, guessed))
	m.set(totals, figure.CostPerAccepted, math.Hypot(drawn, guessed))
	m.set(totals, figure.FallbackCost, math.Hypot(drawnLater, all.estimateDoubt(all.sums[sumLaterEstimatedUSD])))
	m.KnownSpend = all.knownSpend()
}

// HidesFallbacks reports whether so many answers may have come from a fallback unseen that their cost and share are unknown.
func (m *Measures) HidesFallbacks() bool { return m.Unplaced > 0 && !m.RescuedByFallback.Known() }

// allowForUnplaced makes unknown the figures that unseen fallbacks could move by much, and otherwise widens them.
func (t *tally) allowForUnplaced(m *Measures, all *routeTally) {
	n := t.sums[sumRequests]
	few := min(negligible*n, max(t.sums[sumFellBack]/10, 1))
	m.Unplaced = figure.Number(t.sums[sumUnplaced])
	m.FallbackRate.High += t.sums[sumUnplaced] / n
	m.FallbackCost.High += all.sums[sumUnplacedUSD]
	if t.sums[sumUnplaced] > few {
		m.FallbackRate = figure.Unknown()
	}
	if t.sums[sumUnplacedAnswers] > few {
		for _, f := range []*figure.Figure{&m.FallbackCost, &m.PrimaryRate, &m.RescuedByRetry, &m.RescuedByFallback} {
			*f = figure.Unknown()
		}
	}
}

func (r *routeTally) measures(s sampling, all *routeTally) *RouteMeasures {
	var final sample
	final.include(&r.direct)
	final.include(&r.later)
	abandoned, doubt := r.sums[sumAbandonedUSD]+r.sums[sumEstimatedUSD], r.estimateDoubt(r.sums[sumEstimatedUSD])
	share, unsure := s.share(r.sums[sumAttempts], all.sums[sumAttempts]), recoveryDoubt*figure.Ratio(all.sums[sumRecovered], all.sums[sumAttempts])
	share.Low, share.High = max(share.Low-unsure, 0), min(share.High+unsure, 1)
	return &RouteMeasures{
		Attempts: figure.Number(r.sums[sumAttempts]), Share: share, AcceptedRate: s.share(r.classes[routing.Accepted], r.sums[sumAttempts]),
		Health: r.health(s), Answer: s.latency(&r.answers), FirstToken: s.latency(&r.firstTokens), Final: s.latency(&final),
		TotalCost: around(r.sums[sumLoggedUSD]+abandoned+r.sums[sumFixedUSD], doubt+r.sums[sumUsualUSD]), AbandonedCost: around(abandoned, doubt), KnownSpend: r.knownSpend(),
	}
}

func (r *routeTally) health(s sampling) Health {
	attempts, answered, accepted := r.sums[sumAttempts], r.answered(), r.classes[routing.Accepted]
	return Health{
		Classes: countsOf(r.classes), HTTPSuccess: s.share(answered, attempts), ContractValid: s.share(accepted, answered),
		Truncated: s.share(r.sums[sumTruncated], answered), Unchecked: s.share(r.sums[sumUnchecked], accepted),
		Cut: s.share(r.sums[sumCut], attempts), Recovered: figure.Number(r.sums[sumRecovered]),
	}
}

// countsOf keeps the classes that occurred.
func countsOf(classes [routing.NumClasses]float64) map[routing.Class]figure.Number {
	counts := map[routing.Class]figure.Number{}
	for c, n := range classes {
		if n > 0 {
			counts[routing.Class(c)] = figure.Number(n)
		}
	}
	return counts
}
