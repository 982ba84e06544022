package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/answer/compare"
)

// compareHeadline gives the decision and its main reason, which is the largest workload's. The other reasons follow it.
func compareHeadline(d *Document, r *compare.Result) {
	var reasons, passed, open []string
	var share figure.Number // of the workloads that pass
	for _, name := range r.LargestFirst() {
		switch w := r.Workloads[name]; w.Verdict {
		case figure.Pass:
			passed, share = append(passed, name), share+w.Share
		case figure.Inconclusive:
			open = append(open, name)
		}
	}
	slower := slowerStarts(r, r.LargestFirst())
	switch r.Decision {
	case compare.Widen:
		d.Headline = fmt.Sprintf("Widen: %s %s.", r.Candidate, passWords(r, slower != ""))
		for _, name := range passed {
			reasons = append(reasons, name+": "+pairOf(r, r.Workloads[name]).Summary())
		}
	case compare.WidenInPart:
		d.Headline = fmt.Sprintf("Widen for %s, with %s of the traffic: there %s %s. For %s, it cannot be judged yet.",
			fewOf(passed), Share(share), r.Candidate, passWords(r, slower != ""), fewOf(open))
		reasons = openReasons(r, open)
	case compare.DoNotWiden:
		if d.Headline = "Do not widen. " + breach(r, r.Failed[0]); len(r.Failed) > 1 {
			d.Headline += " In all, " + Plural(len(r.Failed), "check") + " fail."
		}
		if r.Workloads[r.Failed[0].Workload].Tiny && len(passed) > 0 {
			d.Headline += fmt.Sprintf(" The %s of the traffic on %s passes.", Share(share), fewOf(passed))
		}
	case compare.TooEarly:
		// Traffic is promised by the workload that needs most.
		main := slices.DeleteFunc(slices.Clone(open), func(name string) bool { return r.Workloads[name].Tiny })
		neediest := slices.MaxFunc(main, func(a, b string) int { return cmp.Compare(growthOf(r.Workloads[a]), growthOf(r.Workloads[b])) })
		d.Headline, reasons = "Too early to tell, so do not widen yet. "+trafficNeeded(r, neediest), openReasons(r, open)
	case compare.CannotTell:
		first := slices.IndexFunc(open, func(name string) bool { return !r.Workloads[name].MoreRequests.Known() })
		reasons = openReasons(r, append([]string{open[first]}, open...))
		d.Headline, reasons = "Cannot tell, so do not widen yet. "+reasons[0], reasons[1:]
	}
	d.markWholeLog()
	d.Headline += slower
	if r.Rollout != nil && len(r.Rollout.Bindings) > 0 {
		b := r.Rollout.Bindings[0]
		d.Headline += fmt.Sprintf(" From %s of the traffic, %s.", percentOf(b.Share), binding(b))
	}
	d.Details = shortened(reasons)
}

// compareAnswer says what the candidate costs and what that buys, and gives the failed checks that the headline does not.
func compareAnswer(s *Section, r *compare.Result) {
	s.Add(Paragraph(strings.TrimSpace(monthlySentence("With all the traffic, "+r.Candidate, r.MonthlyCost) + " " + gainWords(r))))
	if len(r.Failed) > 1 {
		var others []string
		for _, b := range r.Failed[1:] {
			others = append(others, breach(r, b))
		}
		s.Say("It also fails:")
		s.Add(List(shortened(others)))
	}
	s.Add(monthlyNote(r.MonthlyCost))
}

func gainWords(r *compare.Result) string {
	const listed = 3
	var gains []string
	for _, g := range firstOf(r.Gains, listed) {
		gains = append(gains, fmt.Sprintf("on %s, %s %s to %s", g.Workload, g.Label, movement(g.Contrast), exact(g.Candidate.Value, g.Unit)))
	}
	if more := len(r.Gains) - listed; more > 0 {
		gains = append(gains, "and "+Plural(more, "more gain"))
	}
	switch dearer := r.MonthlyCost.Difference.Low > 0; {
	case gains != nil && dearer:
		return "What that buys: " + strings.Join(gains, "; ") + "."
	case gains != nil:
		return "What it gains: " + strings.Join(gains, "; ") + "."
	case r.Decision == compare.CannotTell:
		return ""
	case dearer:
		return "That buys no sure gain in p99, first-token time or the accepted rate."
	}
	return "It shows no sure gain in p99, first-token time or the accepted rate."
}

// slowerStarts is a further sentence on the workloads whose first token surely comes later, without a limit on that. It is empty when there are none.
func slowerStarts(r *compare.Result, names []string) string {
	var changes []string
	for _, name := range names {
		if c := r.Workloads[name].SlowerStart; c != nil {
			changes = append(changes, fmt.Sprintf("%s (%s, to %s)", name, changeOf(*c), exact(c.Candidate.Value, c.Unit)))
		}
	}
	if changes == nil {
		return ""
	}
	return fmt.Sprintf(" First token p95 is worse on %s, which only --max-ttft would fail.", fewOf(changes))
}

func growthOf(w *compare.Workload) float64 { return float64(w.MoreRequests) / w.Requests }

func passWords(r *compare.Result, slowerStart bool) string {
	switch {
	case anyCheck(r, func(c figure.Check) bool { return c.Limit != "" }):
		return "keeps every limit"
	case slowerStart:
		return "shows no real regression in p99, cost or the accepted rate"
	}
	return "shows no real regression"
}

// openReasons says why these workloads are inconclusive, with each reason once.
func openReasons(r *compare.Result, names []string) (reasons []string) {
	for _, name := range names {
		for _, reason := range reasonsFor(name, r.Workloads[name]) {
			if !slices.Contains(reasons, reason) {
				reasons = append(reasons, reason)
			}
		}
	}
	return reasons
}

func reasonsFor(name string, w *compare.Workload) (reasons []string) {
	if len(w.Inconclusive) > 0 {
		return w.Inconclusive
	}
	var open []string
	for _, c := range w.Checks {
		switch {
		case c.Verdict != figure.Inconclusive || c.Advisory:
		case c.Key == figure.TTFTP95.Key() && !c.Baseline.Known() && !c.Candidate.Known():
			reasons = append(reasons, noFirstTokens(name))
		default:
			open = append(open, c.Label)
		}
	}
	if len(open) > 0 {
		reasons = append(reasons, fmt.Sprintf("On %s, the evidence does not settle %s.", name, strings.Join(open, " or ")))
	}
	return reasons
}

// movement words a figure's change: "rises 75.5%".
func movement(c figure.Contrast) string {
	size := strings.TrimLeft(Change(c.Baseline.Value, figure.Exact(c.Difference.Value), c.Unit).String(), "+-")
	if c.Difference.Value < 0 {
		return "falls " + size
	}
	return "rises " + size
}

// breach says how a check failed: "On chat, cost per accepted rises 75.5% to $0.00143, past the limit of +10% ($0.000896)."
func breach(r *compare.Result, b compare.Breach) string {
	name, now, threshold := b.Workload, exact(b.Candidate.Value, b.Unit), exact(float64(b.Threshold), b.Unit)
	if w := r.Workloads[name]; w.Tiny {
		name += fmt.Sprintf(" (%s of the traffic)", Share(w.Share))
	}
	text := fmt.Sprintf("On %s, %s is %s", name, b.Label, now)
	if b.Difference.Known() && changeOf(b.Contrast).String() != noise {
		text = fmt.Sprintf("On %s, %s %s to %s", name, b.Label, movement(b.Contrast), now)
	}
	limit := b.Limit
	switch {
	case limit == "":
		return fmt.Sprintf("%s, past the default limit of %s.", text, threshold)
	case strings.ContainsAny(limit[:1], "+-"):
		limit += fmt.Sprintf(" (%s)", threshold)
	}
	if beyond := b.Baseline.Value - float64(b.Bound); b.HigherIsBetter && beyond < 0 || !b.HigherIsBetter && beyond > 0 {
		return fmt.Sprintf("%s; like the baseline, it misses the limit of %s.", text, limit)
	}
	return fmt.Sprintf("%s, past the limit of %s.", text, limit)
}

// trafficNeeded says what would settle an inconclusive workload. It is empty when more traffic would not.
func trafficNeeded(r *compare.Result, name string) string {
	w, more := r.Workloads[name], "more requests"
	if len(r.Workloads) > 1 {
		more += " of " + name
	}
	const hopeless, many = 100, 10_000 // times the traffic so far, and requests
	switch growth := growthOf(w); {
	case growth > hopeless && w.MoreRequests > many:
		return fmt.Sprintf("Settling it would take about %s %s, so set a limit with more room.", Count(w.MoreRequests), more)
	case !w.MoreRequests.Known():
		return ""
	case w.Canary == nil:
		return fmt.Sprintf("A log with about %s %s should settle it.", Count(w.MoreRequests), more)
	default:
		wait := time.Duration(growth * float64(w.Canary.Period.Duration()))
		return fmt.Sprintf("About %s %s on %s should settle it: %s at the present rate.", Count(w.MoreRequests), more, r.Candidate, Duration(wait))
	}
}

func compareScope(r *compare.Result, conditions string) string {
	var candidate, baseline float64
	for _, w := range r.Workloads {
		if candidate += w.Requests; w.Canary != nil {
			baseline += w.Canary.BaselineRequests
		}
	}
	if r.Method == compare.ByCanary {
		return fmt.Sprintf("Canary: %s on %s, %s on %s", Plural(candidate, "request"), r.Candidate, Count(baseline), r.Baseline)
	}
	scope := fmt.Sprintf("%s against %s: %s, %s", r.Candidate, cmp.Or(r.Baseline, "the log as measured"), Plural(candidate, "request"), Plural(r.Replications, "replay"))
	if conditions != "" {
		scope += "; " + conditions
	}
	return scope
}
