package budget

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/routing"
	"github.com/hindcast/hindcast/sim/experiment"
)

// answers is how one route would have answered a workload's requests, had each
// been sent there on arrival and never cut. The model finishes the attempts that
// the log cut, and fills in the requests that never reached a fallback.
type answers struct {
	route string
	step  int
	calls float64
	// good holds the accepted answers, quickest first, and streamed those with a first token, by that.
	good, streamed []answer
	// watched is the longest that the log followed an attempt. Anything slower is extrapolation.
	watched time.Duration
}

type answer struct {
	// wait is the latency in good, and the time to the first token in streamed.
	wait, firstToken              time.Duration
	tokens, costUSD, abandonedUSD float32
}

// surveySize returns how many calls each route of a workload is asked about. That is
// enough to place p99.9 well, unless the routes are so many that it would take much memory.
func surveySize(p *routing.Policy) int {
	const most, fewest, inAll = 100_000, 5000, 1_500_000
	routes := 0
	for _, w := range p.Workloads {
		for _, step := range w.Chain {
			routes += len(step.Members())
		}
	}
	return min(max(inAll/routes, fewest), most)
}

// survey fills in what is known of a workload before any split is tried.
func (s *sizer) survey(w *subject) {
	traffic := s.Replayer.Traffic()
	var requests []int
	var overheads []time.Duration
	size := surveySize(s.Current)
	// A request that stands for many may be taken more than once.
	ahead, streams, stride := 0.0, 0, float64(int(w.baseline.Requests)/size+1)
	for i := range traffic.Arrivals {
		a := &traffic.Arrivals[i]
		if a.Route == model.FromCache || traffic.Groups[a.Group].Workload != w.name {
			continue
		}
		for ahead += traffic.StandsFor(i); ahead > 0; ahead -= stride {
			if requests = append(requests, i); a.Stream {
				streams++
			}
			if traffic.Overhead != nil {
				overheads = append(overheads, traffic.Overhead[i])
			}
		}
	}
	w.streams, w.reserve = 2*streams > len(requests), w.rules.Contract.Reserve
	if overheads != nil {
		w.reserve = max(w.reserve, roundUp(time.Duration(figure.QuantileOf(overheads, 0.99))))
	}
	w.reserve = routing.Or(s.Reserve, w.reserve)

	for i, step := range w.rules.Chain {
		for _, m := range step.Members() {
			if w.rules.Contract.Breach(&s.Current.Routes[s.Current.RouteIndex(m.Route)]) == "" {
				w.answers = append(w.answers, s.ask(m.Route, i, requests, size))
			}
		}
	}
}

func (s *sizer) ask(name string, step int, requests []int, size int) *answers {
	traffic := s.Replayer.Traffic()
	route := slices.IndexFunc(traffic.Routes, func(r model.RouteFacts) bool { return r.Name == name })
	// A small log is asked about in several histories, so that no one draw of the model decides.
	histories := experiment.Effort{Requests: float64(size), Fewest: 1, Most: experiment.Rough.Most}.Histories(len(requests))
	a := &answers{route: name, step: step, calls: float64(histories * len(requests)), good: make([]answer, 0, histories*len(requests))}
	if summary := s.Model.Routes()[route]; !summary.Thin() {
		a.watched = summary.Longest
	}
	var reply model.Reply
	call := model.Call{Route: route, Patience: model.Hang, Previous: routing.Skipped, Fallback: step > 0}
	for h := range histories {
		providers := s.Replayer.Source().Providers(s.Runs.Seed, h)
		var busy time.Duration // what a pool's load added to the latest logged answer
		for _, i := range requests {
			call.Request, call.At = i, traffic.Arrivals[i].At
			if providers.Answer(&call, &reply); reply.Class != routing.Accepted || reply.Latency > routing.LongestCall {
				continue
			}
			if reply.Logged >= reply.Latency {
				busy = reply.Logged - reply.Latency
			}
			if reply.Latency += busy; reply.TTFT > 0 {
				reply.TTFT += busy
			}
			one := answer{reply.Latency, reply.TTFT, float32(reply.OutputTokens), float32(reply.CostUSD), float32(reply.AbandonedUSD)}
			if a.good = append(a.good, one); reply.TTFT > 0 && traffic.Arrivals[i].Stream {
				one.wait = reply.TTFT
				a.streamed = append(a.streamed, one)
			}
		}
	}
	for _, list := range [][]answer{a.good, a.streamed} {
		slices.SortFunc(list, func(a, b answer) int { return cmp.Compare(a.wait, b.wait) })
	}
	return a
}

// waitAt returns the wait that a share of the answers stay within, or 0 without any.
func waitAt(sorted []answer, level float64) time.Duration {
	return time.Duration(figure.Or(figure.Quantile(level, float64(len(sorted)), func(rank float64) float64 { return float64(sorted[int(rank)].wait) }), 0))
}

// slowerThan returns the answers that a limit would cut.
func slowerThan(sorted []answer, limit time.Duration) []answer {
	i, _ := slices.BinarySearchFunc(sorted, limit+1, func(a answer, d time.Duration) int { return cmp.Compare(a.wait, d) })
	return sorted[i:]
}

// RouteLatency is how long one route's good answers take when nothing cuts them, and what timeouts would do to them.
type RouteLatency struct {
	Route string `json:"route"`
	// Step is the route's place in the chain, from 0.
	Step int `json:"step"`
	// WatchedMS is the longest that the log followed an attempt. Longer times are
	// extrapolation. It is 0 for a route that answered too seldom to show anything.
	WatchedMS figure.Number `json:"watched_up_to_ms"`
	All       Quantiles     `json:"all"`
	// BySize is empty when the log has no token counts.
	BySize []SizeLatency `json:"by_output_size"`
	// FirstToken is nil when nothing streams.
	FirstToken         *Quantiles `json:"first_token"`
	Timeouts           []Cut      `json:"timeouts"`
	FirstTokenTimeouts []Cut      `json:"first_token_timeouts"`
}

// Quantiles are unknown where fewer than five answers lie beyond them.
type Quantiles struct {
	P50  figure.Number `json:"p50_ms"`
	P95  figure.Number `json:"p95_ms"`
	P99  figure.Number `json:"p99_ms"`
	P999 figure.Number `json:"p999_ms"`
}

// SizeLatency is the answers of FromTokens up to ToTokens.
type SizeLatency struct {
	FromTokens float64 `json:"from_tokens"`
	// ToTokens is unknown for the longest answers.
	ToTokens figure.Number `json:"to_tokens"`
	Share    figure.Number `json:"share"`
	Quantiles
}

// Cut is what one timeout would do to a route's good answers.
type Cut struct {
	TimeoutMS figure.Number `json:"timeout_ms"`
	Current   bool          `json:"current"`
	Suggested bool          `json:"suggested"`
	// Share is the part of the good answers that it cuts, and SpendShare their part of what good answers cost.
	Share      figure.Number `json:"good_answers_cut"`
	SpendShare figure.Number `json:"share_of_spend"`
	// Unseen is the part of Share that outlasted all that the log watched. Some of those may be hangs.
	Unseen figure.Number `json:"of_which_extrapolated"`
	// WastedUSD is what is still billed for them.
	WastedUSD figure.Number `json:"wasted_usd_per_1000_calls"`
}

func (a *answers) describe(w *subject, suggested *routing.Step) RouteLatency {
	// Asking in several histories makes more answers, but no more evidence.
	worth := min(w.logged/a.calls, 1)
	current := &w.rules.Chain[a.step]
	r := RouteLatency{
		Route: a.route, Step: a.step, WatchedMS: figure.Number(model.Milliseconds(a.watched)),
		All: quantilesOf(a.good, worth), BySize: a.bySize(worth),
		Timeouts:           a.cuts(a.good, worth, current.Timeout, suggested.Timeout),
		FirstTokenTimeouts: a.cuts(a.streamed, worth, current.FirstTokenTimeout, suggested.FirstTokenTimeout),
	}
	if a.streamed != nil {
		r.FirstToken = new(quantilesOf(a.streamed, worth))
	}
	return r
}

// shown is [waitAt], or 0 where too few answers lie beyond the level to place it.
func shown(sorted []answer, worth, level float64) time.Duration {
	const fewest = 5
	if (1-level)*float64(len(sorted))*worth < fewest {
		return 0
	}
	return waitAt(sorted, level)
}

func quantilesOf(sorted []answer, worth float64) Quantiles {
	at := func(level float64) figure.Number { return milliseconds(shown(sorted, worth, level)) }
	return Quantiles{at(0.5), at(0.95), at(0.99), at(0.999)}
}

// bySize splits the answers near the median and the ninth decile of their length.
func (a *answers) bySize(worth float64) []SizeLatency {
	var lengths []float32
	for _, one := range a.good {
		if one.tokens > 0 {
			lengths = append(lengths, one.tokens)
		}
	}
	sizes := []SizeLatency{}
	if lengths == nil {
		return sizes
	}
	edges := []float64{0, roundFigure(figure.QuantileOf(lengths, 0.5)), roundFigure(figure.QuantileOf(lengths, 0.9)), math.Inf(1)}
	for i, from := range edges[:len(edges)-1] {
		to := edges[i+1]
		part := slices.DeleteFunc(slices.Clone(a.good), func(one answer) bool { return !(float64(one.tokens) > from && float64(one.tokens) <= to) })
		if len(part) > 0 {
			share := float64(len(part)) / float64(len(lengths))
			sizes = append(sizes, SizeLatency{from, figure.Number(to), figure.Number(share), quantilesOf(part, worth)})
		}
	}
	return sizes
}

func (a *answers) cuts(sorted []answer, worth float64, current, suggested time.Duration) []Cut {
	limits := []time.Duration{current, suggested}
	for _, level := range []float64{0.9, 0.95, 0.99, 0.999} {
		limits = append(limits, roundUp(shown(sorted, worth, level)))
	}
	slices.Sort(limits)
	cuts := []Cut{}
	all, _ := bill(sorted)
	for _, limit := range slices.Compact(limits) {
		if limit == 0 || len(sorted) == 0 {
			continue
		}
		lost := slowerThan(sorted, limit)
		cost, wasted := bill(lost)
		if math.IsNaN(all) {
			wasted = all
		}
		cuts = append(cuts, Cut{
			TimeoutMS: milliseconds(limit), Current: limit == current, Suggested: limit == suggested,
			Share: figure.Number(float64(len(lost)) / float64(len(sorted))), SpendShare: figure.Number(figure.Ratio(cost, all)),
			Unseen:    figure.Number(float64(len(slowerThan(lost, a.watched))) / float64(len(sorted))),
			WastedUSD: figure.Number(1000 * wasted / a.calls),
		})
	}
	return cuts
}

func bill(list []answer) (costUSD, abandonedUSD float64) {
	for _, one := range list {
		costUSD, abandonedUSD = costUSD+float64(one.costUSD), abandonedUSD+float64(one.abandonedUSD)
	}
	return costUSD, abandonedUSD
}

// roundFigure rounds up by at most a twentieth, to what a person would type: 4,230 to 4,300, and 10,200 to 10,500.
func roundFigure(x float64) float64 {
	step := 1.0
	for x > 100*step {
		step *= 10
	}
	if step > 1 && x < 20*step {
		step /= 2
	}
	return math.Ceil(x/step) * step
}

func roundUp(d time.Duration) time.Duration {
	return time.Duration(roundFigure(model.Milliseconds(d))) * time.Millisecond
}
