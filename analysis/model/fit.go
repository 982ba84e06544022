package model

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"github.com/hindcast/hindcast/internal/notation"
	"github.com/hindcast/hindcast/internal/warning"
	"github.com/hindcast/hindcast/routing"
)

// ErrNoAnswers is returned for a log in which no provider ever answered:
// nothing in it says how long an answer takes or what it costs.
var ErrNoAnswers = errors.New("no attempt in the log was answered and timed, so nothing shows how a working route behaves; load a period with some accepted answers")

// Options say what is known besides the log.
type Options struct {
	// Logged is the policy that wrote the log, given or inferred. It may be nil.
	Logged *routing.Policy
	// Routes gives prices, quotas and context sizes, and names every route that
	// a replay may use. Logged's routes are added after them; the first to state a fact holds.
	Routes []routing.Route
	// NoTraffic leaves out the requests to replay, which may be far more than the log holds.
	NoTraffic bool
	// Keys are those of the user's file, which advice keeps to.
	Keys notation.Keys

	// quotas, by route, are those of an earlier fit, for a log that lacks the calls to show them.
	quotas map[string]QuotaTerms
}

// Model is a log together with what was fitted to it. It is a [Source].
type Model struct {
	// Warnings says where the log and the stated facts disagree.
	Warnings warning.List
	// Found repeats those that tell of facts that were fitted since no policy states them.
	Found warning.List

	keys      notation.Keys
	trace     *Trace
	covered   Covered
	logged    *routing.Policy
	workloads []workload
	// workloadOf maps a group to its workload.
	workloadOf []int
	routes     []*route
	// twins is like routes, or nil when none has one.
	twins []*twin
	notes []note // by attempt
	// size, by request, is the length of its answer on a route of verbosity 1:
	// while the routes are fitted, of its first call, and afterwards the one that tells as much as all its answers.
	size []float32
	// byCost: the sizes come from costs, and are not tokens.
	byCost bool
	pace   []float32
	traits traits
	groups groupChoices
	// own, like a server's pools, holds the attempts' own times. The next three are nil when the log shows no such thing.
	own     []ownTimes
	caches  *promptCaches
	resends *resends

	traffic Traffic
	// origin maps an arrival to its logged request. Nil when they are the same.
	origin   []uint32
	variants *variants
}

// note is what the fit learned of one logged attempt.
type note struct {
	// output is its answer's length: logged, or else the estimate for a call that was cut or lost.
	output float32
	// jitter is where the wait after it fell in its range, scaled to 1..65535; 0 is unknown.
	jitter uint16
	state  uint8
	// refused marks a 429 that the quota explains. It says nothing of the route's health.
	refused bool
}

// workload is what the requests of one workload have in common.
type workload struct {
	// input and output are mean token counts, NaN when the log has none.
	input, output float64
	sizes         sizeLaw
	// main is the route that answered it most; others borrow from it.
	main int
	// lender stands in for a route that never answered. That is most often a further
	// fallback, so it is the busiest fallback if that is well known, and else main.
	lender int
	// carry is how far a request's pace on one call carries to the next.
	carry  estimate
	hangUp hangUp
}

// Fit fits a model to the trace, which it keeps and does not change.
func Fit(t *Trace, o Options) (*Model, error) {
	if !slices.ContainsFunc(t.Attempts, func(a Attempt) bool { return a.Class.Answered() && known(a.LatencyMS) }) {
		return nil, ErrNoAnswers
	}
	m := &Model{trace: t, covered: t.Covered(), logged: o.Logged, keys: o.Keys, notes: make([]note, len(t.Attempts)), variants: new(variants)}
	m.timeAttempts()
	m.nameRoutes(o)
	m.sizeByCost()
	m.nameWorkloads()
	m.collectCalls()
	m.fitSizes()
	m.fitQuotas(o)
	m.fitCaches()
	m.fitServers()
	m.findUnfit()
	m.fitRoutes()
	m.poolSizes()
	m.fitTraits()
	m.fitPace()
	m.fitJitter()
	m.fitGroups()
	m.fitBilling()
	m.fitTwins(o)
	m.fitResends()
	m.fitHangUps()
	m.sayFound()
	for _, r := range m.routes {
		r.calls = nil
	}
	if o.NoTraffic {
		return m, nil
	}
	if err := m.buildTraffic(1); err != nil {
		return nil, err
	}
	return m, nil
}

// Traffic returns the requests to replay.
func (m *Model) Traffic() *Traffic { return &m.traffic }

// nameRoutes lists the log's routes, then those that only a policy knows.
func (m *Model) nameRoutes(o Options) {
	stated := &routing.Policy{Routes: o.Routes}
	if o.Logged != nil {
		stated.Routes = slices.Concat(o.Routes, o.Logged.Routes)
	}
	names := slices.Clone(m.trace.Routes)
	for _, r := range stated.Routes {
		if !slices.Contains(names, r.Name) {
			names = append(names, r.Name)
		}
	}
	for i, name := range names {
		r := &route{index: i, name: name, verbosity: estimate{sd: verbosityDoubt}, wordy: 1}
		var price routing.Price
		for j := range stated.Routes {
			if s := &stated.Routes[j]; s.Name == name {
				if !price.Known() {
					price = s.Price
				}
				r.limits, r.supposedTTL, r.provider = r.limits.Or(stated.Quota(s)), cmp.Or(r.supposedTTL, s.CacheTTL), cmp.Or(r.provider, s.Provider)
				r.contextTokens = cmp.Or(r.contextTokens, float64(s.ContextTokens))
			}
		}
		// The log was written under the logged policy's facts, whatever a candidate supposes.
		if o.Logged != nil {
			if j := o.Logged.RouteIndex(name); j >= 0 {
				r.loggedLimits = o.Logged.Quota(&o.Logged.Routes[j])
				if r.loggedLimits.Stated() {
					r.limits.RequestsPerMinute, r.limits.Burst, r.limits.TokensPerMinute, r.limits.RejectsCount = nil, nil, nil, false
				}
				r.limits, r.cacheTTL = r.loggedLimits.Or(r.limits), o.Logged.Routes[j].CacheTTL
			}
		}
		r.rates = price.Rates()
		m.routes = append(m.routes, r)
	}
}

func (m *Model) nameWorkloads() {
	index := map[string]int{}
	for _, g := range m.trace.Groups {
		if _, ok := index[g.Workload]; !ok {
			index[g.Workload] = len(index)
		}
		m.workloadOf = append(m.workloadOf, index[g.Workload])
	}
	m.workloads = make([]workload, len(index))
}

// workloadFor returns the index of a logged request's workload.
func (m *Model) workloadFor(request uint32) int { return m.workloadOf[m.trace.Requests[request].Group] }

// loggedWorkload returns the logged policy's rules for a group, or nil.
func (m *Model) loggedWorkload(g Group) *routing.Workload {
	if m.logged == nil {
		return nil
	}
	if i := m.logged.MatchWorkload(g.Field); i >= 0 {
		return &m.logged.Workloads[i]
	}
	return nil
}

// warnf warns of the route or workload that is its first argument.
func (m *Model) warnf(weight warning.Weight, format string, args ...any) {
	m.Warnings = append(m.Warnings, weight.Each(format, args...))
}

func known[T float32 | float64](x T) bool { return !math.IsNaN(float64(x)) }

// orZero lets an unknown token count drop out of a latency formula. It is never used for money.
func orZero(x float64) float64 {
	if math.IsNaN(x) {
		return 0
	}
	return x
}
