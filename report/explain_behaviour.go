package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/answer/explain"
	"github.com/hindcast/hindcast/routing"
)

// How much of a large policy is laid out. JSON has all of it.
const (
	tabledBehaviours = 2
	listedBehaviours = 12
	listedChains     = 4
	namedSteps       = 3
)

// addBehaviour gives each set of workloads that behave alike a table. Past the first few, each gets a row.
func addBehaviour(d *Document, r *explain.Result) {
	groups := groupBy(r.Workloads, func(w explain.Workload) string { return w.Like })
	// A workload without a fallback has little to show, so one gets a table only if no other does.
	lone := func(alike []explain.Workload) bool { return len(alike[0].Chain) == 1 }
	slices.SortStableFunc(groups, func(a, b []explain.Workload) int { return min(len(b[0].Chain), 2) - min(len(a[0].Chain), 2) })
	tabled := firstOf(groups, tabledBehaviours)
	if i := slices.IndexFunc(tabled, lone); i >= 0 {
		tabled = tabled[:max(i, 1)]
	}
	var s *Section
	for _, alike := range tabled {
		s = addAlike(d, alike, r.Gateway != "")
	}
	rest := groupBy(slices.Concat(groups[len(tabled):]...), func(w explain.Workload) string { return rowWords(hangOf(w)) })
	if len(rest) > 0 {
		s = d.Section("")
		t := s.Table("", "if every call hangs in", "calls made", "moves on", "fails at")
		for _, alike := range firstOf(rest, listedBehaviours) {
			w, name := alike[0], workloadNames(alike)
			if len(alike) == 1 && !lone(alike) {
				name = namedChain(w)
			}
			hang := hangOf(w)
			t.Row(Text(name), Text(callWords(hang.Calls)), movesOn(hang), failsAt(hang))
		}
		dropBlankColumns(t)
		s.Add(leftOut(len(rest), listedBehaviours, "rows"))
	}
	if s != nil {
		s.Add(Note(behaviourNote(r, len(tabled) < len(groups))))
	}
}

func workloadNames(workloads []explain.Workload) string {
	var names []string
	for _, w := range workloads {
		names = append(names, w.Name)
	}
	return fewOf(names)
}

func addAlike(d *Document, alike []explain.Workload, gateway bool) *Section {
	w := alike[0]
	s := d.Section(workloadNames(alike))
	switch {
	case len(alike) == 1 && (len(w.Chain) > 1 || explain.Label(w.Chain[0]) != w.Name):
		s.Title = namedChain(w)
	case len(w.Chain) > 1:
		var chains List
		for _, other := range firstOf(alike, listedChains) {
			chains = append(chains, namedChain(other))
		}
		s.Add(chains)
	}
	s.Add(Tiles{
		{Label: "worst time", Value: bound(w.Worst.TimeMS)}, {Label: "most attempts", Value: Count(w.Worst.Attempts)},
		{Label: "worst cost", Value: USD(dearest(alike, worstCost))},
	})
	t := s.Table(worstWords(alike), "if every call ends in", "calls made", "moves on", "fails at")
	chart := &Bars{
		Title: "Time until a request fails", Unit: figure.Milliseconds, Parts: []string{"on the first step", "after it"},
		Caption: "How long a caller waits for the error, if every call ends in the failure on the left.",
	}
	// A gateway takes an answer that fails the caller's checks for a success.
	failures := slices.DeleteFunc(slices.Clone(w.Failures), func(f explain.Failure) bool { return gateway && f.Class == routing.Validation })
	for _, same := range groupBy(failures, rowWords) {
		var classes routing.ClassSet
		for _, f := range same {
			classes |= routing.SetOf(f.Class)
		}
		f := same[0]
		t.Row(Text(classes.String()), Text(callWords(f.Calls)), movesOn(f), failsAt(f))
		if onFirst := figure.Or(float64(f.FallbackAfterMS), float64(f.FailsAfterMS)); f.FailsAfterMS > 0 {
			chart.Bars = append(chart.Bars, Bar{f.Class.String(), []float64{onFirst, float64(f.FailsAfterMS) - onFirst}})
		}
	}
	dropBlankColumns(t)
	s.Add(chart)
	return s
}

func dropBlankColumns(t *Table) {
	for i := len(t.Columns) - 1; i > 0; i-- {
		if slices.ContainsFunc(t.Rows, func(row []Cell) bool { return row[i].String() != "" }) {
			continue
		}
		t.Columns = slices.Delete(t.Columns, i, i+1)
		for j := range t.Rows {
			t.Rows[j] = slices.Delete(t.Rows[j], i, i+1)
		}
	}
}

func hangOf(w explain.Workload) explain.Failure {
	return w.Failures[slices.IndexFunc(w.Failures, func(f explain.Failure) bool { return f.Class == routing.Timeout })]
}

// rowWords is equal for failures whose rows would read alike.
func rowWords(f explain.Failure) string {
	return callWords(f.Calls) + "\n" + movesOn(f).String() + "\n" + failsAt(f).String()
}

func movesOn(f explain.Failure) Cell {
	if !f.FallbackAfterMS.Known() {
		return Cell{}
	}
	return Ms(f.FallbackAfterMS)
}

func failsAt(f explain.Failure) Cell {
	if f.Hangs {
		return Text("never").Toned(figure.Fail)
	}
	return Ms(f.FailsAfterMS)
}

func bound(ms figure.Number) Cell {
	if math.IsInf(float64(ms), 1) {
		return Text("unlimited")
	}
	return Ms(ms)
}

// namedChain leaves the workload's name out where its first step has the same.
func namedChain(w explain.Workload) string {
	chain := chainWords(w)
	if first := explain.Label(w.Chain[0]); first == w.Name || strings.HasPrefix(first, w.Name+" (") {
		return chain
	}
	return w.Name + ": " + chain
}

// chainWords names the steps, or the first few of a long chain.
func chainWords(w explain.Workload) string {
	var steps []string
	for i := range w.Chain {
		step := explain.Label(w.Chain[i])
		if w.Conditions[i] != "" {
			step += " (" + w.Conditions[i] + ")"
		}
		steps = append(steps, step)
	}
	if len(steps) > namedSteps+1 {
		steps = append(steps[:namedSteps], fmt.Sprintf("%d more steps", len(steps)-namedSteps))
	}
	return strings.Join(steps, " → ")
}

// callWords puts a request's calls shortly: "2, fallback 4".
func callWords(calls []explain.Calls) string {
	switch {
	case len(calls) == 0:
		return "none can start"
	case len(calls) == 1 && calls[0].Count == 1:
		return "1, stops"
	case len(calls) == 1:
		return fmt.Sprintf("%d, no fallback", calls[0].Count)
	}
	later := 0
	for _, c := range calls[1:] {
		later += c.Count
	}
	if calls[1].Hedge {
		return fmt.Sprintf("%d, hedge %d", calls[0].Count, later)
	}
	return fmt.Sprintf("%d, fallback %d", calls[0].Count, later)
}

func worstCost(w explain.Workload) figure.Number { return w.Worst.CostUSD }

// dearest returns the largest of some workloads' costs, which is unknown if one of them is.
func dearest(workloads []explain.Workload, cost func(explain.Workload) figure.Number) (usd figure.Number) {
	for _, w := range workloads {
		usd = max(usd, cost(w))
	}
	return usd
}

func worstWords(alike []explain.Workload) string {
	worst := alike[0].Worst
	text := fmt.Sprintf("Worst case: %s, time %s", Plural(worst.Attempts, "attempt"), bound(worst.TimeMS))
	if hinted := bound(worst.TimeWithRetryAfterMS); hinted.String() != bound(worst.TimeMS).String() {
		text += fmt.Sprintf(" (%s with long Retry-Afters)", hinted)
	}
	if usd := dearest(alike, worstCost); usd.Known() {
		text += fmt.Sprintf(", cost %s", USD(usd))
	}
	if usd := dearest(alike, func(w explain.Workload) figure.Number { return w.OutageHourUSD }); usd.Known() {
		text += fmt.Sprintf(". An hour on the fallback costs %s", USD(usd))
	}
	return text + "."
}

// behaviourNote says what the tables rest on.
func behaviourNote(r *explain.Result, more bool) string {
	text := "For the first request of an outage; a timeout hangs, other failures are instant."
	if slices.ContainsFunc(r.Workloads, func(w explain.Workload) bool { return w.Worst.StreamsRunOn }) {
		text += " A started stream is not cut."
	}
	if more {
		text += " --workload details a row."
	}
	priced := slices.DeleteFunc(slices.Clone(r.Workloads), func(w explain.Workload) bool { return !w.Worst.CostUSD.Known() })
	switch {
	case len(priced) == 0:
		return text + " For costs, give --prices."
	case len(priced) < len(r.Workloads):
		text += " A route has no price; --prices takes a price list."
	}
	t := priced[0].Traffic
	size := fmt.Sprintf("%s tokens in and %s out, and %s an hour", Count(t.InputTokens), Count(t.OutputTokens), Plural(t.RequestsPerHour, "request"))
	varied := slices.ContainsFunc(priced, func(w explain.Workload) bool {
		return cmp.Or(w.Traffic.InputTokens-t.InputTokens, w.Traffic.OutputTokens-t.OutputTokens, w.Traffic.RequestsPerHour-t.RequestsPerHour) != 0
	})
	if varied {
		size = "each workload's own size and rate"
	}
	if t.SizeAssumed || t.RateAssumed {
		size += "; give your own with a log, or --input-tokens and --requests-per-hour"
	}
	return text + " Costs are for " + size + "."
}
