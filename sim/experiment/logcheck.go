package experiment

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/hindcast/hindcast/analysis"
	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/routing"
)

// LogCheck says whether a workload's predictions stand.
type LogCheck struct {
	// Measured holds the log's own figures.
	Measured figure.Set `json:"measured"`
	// Replayed holds what a replay of the current policy gets on the log as it was.
	Replayed figure.Set `json:"-"`
	// Inconclusive lists why the predictions do not stand. It is empty when they do, and starts with the mismatches if there are any.
	Inconclusive []string `json:"inconclusive"`
	// Mismatches lists where a replay of the current policy does not give back the log. The measured figures are then the only current ones.
	Mismatches []Mismatch `json:"-"`
	// PartlyPriced is set when only some of the logged attempts have a known cost.
	PartlyPriced bool `json:"-"`
}

// DoubtStandIn is for a change whose cost was judged by its attempts per request.
// That will do where nothing has a price, but not where traffic may move to a route that is known to be dear.
func (c *LogCheck) DoubtStandIn(workload string) {
	if c.PartlyPriced {
		c.Doubt(fmt.Sprintf("Only some routes of %q have a price, so nothing shows what the change does to its bill. Give the rest one, 0 if they are free; --prices takes a list.", workload))
	}
}

// Unchecked returns the check of figures that nothing has been replayed against.
func Unchecked(measured figure.Set) LogCheck {
	return LogCheck{Measured: measured, Replayed: figure.UnknownSet(), Inconclusive: []string{}}
}

// Mismatch is a figure that a replay of the current policy gets wrong.
type Mismatch struct {
	// Key is the figure's key, or empty for the share of a route.
	Key, Label         string
	Unit               figure.Unit
	Replayed, Measured figure.Figure
}

func (m Mismatch) String() string {
	return fmt.Sprintf("%s is %s against a measured %s", m.Label, m.Unit.Format(m.Replayed.Value), m.Unit.Format(m.Measured.Value))
}

// checked lists the figures that a replay of the current policy must give back, the most telling first.
var checked = []figure.Name{figure.AcceptedP99, figure.AcceptedRate, figure.CostPerAccepted, figure.AcceptedP50, figure.TTFTP99, figure.TTFTP50}

const (
	// closeEnough is the error in a latency or a cost that is let pass even when it is sure. It is what a gate takes for no regression.
	closeEnough = 0.05
	// tooFar is the error in p99 or cost that is never let pass. A wrong policy widens the replay's interval as well
	// as moving it, so noise must not excuse a tenth; this leaves room for the replay's own error.
	tooFar = 0.08
)

// checkAgainstLog sets a replay of the current policy, on the log as it was, beside what the log measured.
func checkAgainstLog(log *analysis.Inputs, replayed Prediction, unmodelled []string) map[string]LogCheck {
	checks, figures := map[string]LogCheck{}, 0
	for _, f := range replayed {
		figures += len(checked) + len(f.Routes)
	}
	rounded := log.Trace.WholeSeconds()
	for name, measured := range log.MeasureWorkloads() {
		c := Unchecked(measured.Set)
		c.PartlyPriced = measured.PartlyPriced()
		switch f := replayed[name]; {
		case rounded && closeEnough*measured.AcceptedP99.Value < 1000:
			c.Doubt("The log rounds latencies to whole seconds, which is too coarse to show what a timeout or a hedge would do. Log milliseconds.")
		case log.Sampled() && (f == nil || f.Counted() < min(FewestForP99, float64(measured.Requests))):
			c.Doubt(SampleDoubt("the stretches that were read hold too few requests of %q to stand for it", name))
		case f != nil && measured.Requests > FewRequests: // fewer may all go another way by luck, and no gate passes a change on them
			allowance, tolerated := Allowance(figures, len(f.draws[0])), closeEnough
			contradictions := log.Contradictions[name]
			if len(contradictions) > 0 {
				allowance, tolerated = 0, figure.Negligible // the policy is known to be wrong, so a difference is not luck
			}
			c.Replayed = f.Set
			if c.Mismatches = mismatches(f, measured, allowance, tolerated, choosesByLuck(log, name)); len(c.Mismatches) > 0 {
				c.Doubt(mismatchReason(log, name, c.Mismatches, contradictions, unmodelled))
			}
		}
		if measured.HidesFallbacks() {
			c.Doubt(fmt.Sprintf("The log of %q has one row for each request and cannot show which fell back, so a replay would take a fallback's answers for first calls. "+
				"Name the policy that wrote it, or log every attempt.", name))
		}
		if log.Omitted != "" {
			c.Doubt(log.Omitted)
		}
		if reason := log.Unreplayed[name]; reason != "" {
			c.Doubt(reason)
		}
		checks[name] = c
	}
	return checks
}

func mismatches(f *Forecast, measured *analysis.Measures, allowance, tolerated float64, byLuck bool) (found []Mismatch) {
	requests := float64(measured.Requests)
	if f.stretched != nil {
		requests = f.Counted()
	}
	for _, n := range checked {
		m := Mismatch{n.Key(), n.String(), n.Unit(), f.onLoggedLoad(n), *measured.At(n)}
		if byLuck && allowance > 0 && amongHistories(f.draws[n], m.Measured.Value) {
			continue
		}
		miss, reach := Miss(m.Replayed, m.Measured)
		noise := allowance * reach
		if n == figure.AcceptedP99 || n == figure.CostPerAccepted {
			noise = min(noise, tooFar*m.Measured.Value)
		}
		if of, level := n.Quantile(); level > 0 && allowance > 0 {
			// A quantile may stand at a cliff, where a request or two decide it.
			const ranks = 2
			latencies := measured.Latencies(of)
			step := math.Copysign(ranks/latencies.Weight(), m.Replayed.Value-m.Measured.Value)
			noise += math.Abs(latencies.Quantile(level+step) - m.Measured.Value)
		}
		if n == figure.AcceptedRate {
			m.Label, m.Replayed, m.Measured = "the failure rate", m.Replayed.Complement(), m.Measured.Complement()
		}
		// An unknown on either side is no mismatch: nothing is predicted of it, or nothing contradicts it.
		if miss > noise && miss > Matters(m.Unit, m.Measured.Value, requests, tolerated) {
			found = append(found, m)
		}
	}
	return append(found, routeMismatches(f, measured, allowance)...)
}

// choosesByLuck reports whether the current policy sends a workload's requests to a group. A replay does not repeat all of
// the gateway's choices there, so the log is only one of its histories, and a figure beside a cliff may be far from their mean.
func choosesByLuck(log *analysis.Inputs, workload string) bool {
	return slices.ContainsFunc(log.Trace.Groups, func(g model.Group) bool {
		i := log.Current.MatchWorkload(g.Field)
		return g.Workload == workload && i >= 0 && slices.ContainsFunc(log.Current.Workloads[i].Chain, func(s routing.Step) bool { return len(s.Routes) > 1 })
	})
}

// amongHistories reports whether a value lies within the middle 90% of a figure's draws.
func amongHistories(draws []float64, value float64) bool {
	const side = 0.05
	return figure.QuantileOf(slices.Clone(draws), side) <= value && value <= figure.QuantileOf(slices.Clone(draws), 1-side)
}

// onLoggedLoad returns a figure without the doubts about loads and quotas that the log never met.
// The policy that wrote the log has no such doubts, so they must not excuse one that has.
func (f *Forecast) onLoggedLoad(n figure.Name) figure.Figure {
	for _, use := range f.Routes {
		if use.Load.Unseen {
			return inRange(n, f.plain(n))
		}
	}
	return inRange(n, f.worst.stretch(n, f.plain(n), new(shifts)))
}

// routeMismatches compares each route's share of the attempts.
func routeMismatches(f *Forecast, measured *analysis.Measures, allowance float64) (found []Mismatch) {
	// A smaller shift moves no figure that the others would miss.
	const leastShift = 0.02
	attempts, replayedAttempts := float64(measured.Attempts), f.AttemptsPerRequest.Value*f.Requests
	routes := slices.AppendSeq(slices.Collect(maps.Keys(f.Routes)), maps.Keys(measured.Routes))
	for _, route := range slices.Compact(slices.Sorted(slices.Values(routes))) {
		m := Mismatch{Label: fmt.Sprintf("the share of attempts on %q", route), Unit: figure.Share}
		if use, ok := f.Routes[route]; ok {
			m.Replayed = figure.Spread(use.draws, 0).Times(1 / replayedAttempts)
		}
		if r := measured.Routes[route]; r != nil {
			m.Measured = r.Share
		}
		if miss, reach := Miss(m.Replayed, m.Measured); miss > allowance*reach && miss > max(Matters(m.Unit, m.Measured.Value, attempts, 0), leastShift) {
			found = append(found, m)
		}
	}
	return found
}

// mismatchReason says what differs, and names the likeliest cause.
func mismatchReason(log *analysis.Inputs, workload string, found []Mismatch, contradictions, unmodelled []string) string {
	const shown = 2
	var differences []string
	for _, m := range found[:min(len(found), shown)] {
		differences = append(differences, m.String())
	}
	var cause string
	policy := cmp.Or(log.Current.File, "the policy")
	switch onlyCost := len(found) == 1 && found[0].Unit == figure.USD; {
	case log.Inferred:
		policy, cause = "the inferred policy", "Name the policy that wrote the log, or keep to a period with one policy by --since and --until."
	case len(contradictions) > 0 && len(unmodelled) > 0:
		cause = fmt.Sprintf("In the log, %s. The config also sets %s, which the replay does not model.", contradictions[0], strings.Join(unmodelled, ", "))
	case len(contradictions) > 0:
		cause = fmt.Sprintf("The gateway seems to run another policy: in the log, %s.", contradictions[0])
	case onlyCost:
		cause = "The prices in use seem not to be those that the log was billed at."
	case len(unmodelled) > 0:
		cause = fmt.Sprintf("The likely cause is among the settings that the replay does not model: %s.", strings.Join(unmodelled, ", "))
	case slices.ContainsFunc(log.Model.Routes(), func(r model.RouteSummary) bool { return r.Crowded }):
		cause = "A route's quota or places seem not to be as stated or fitted. Check its limits, log start times in milliseconds, and log each replica behind a balancer as a route of its own."
	case found[0].Key == "":
		cause = "The weights of a group, or the order of the chain, seem not to be the gateway's."
	case !log.Coverage.Complete():
		cause = "The log hides attempts, and those that were inferred may be wrong: " + log.Coverage.Advice + "."
	default:
		cause = "The gateway seems to do something that the policy does not say, such as other weights, a breaker, a budget or a quota, or the policy changed within the log."
	}
	if log.Sampled() && len(contradictions) == 0 {
		cause = SampleDoubt("its stretches may not stand for the rest") + " If that does not help: " + cause
	}
	return fmt.Sprintf("A replay of %s does not give back the log of %q: %s. %s", policy, workload, strings.Join(differences, ", and "), cause)
}
