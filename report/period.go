package report

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/sim/experiment"
)

// withNextPeriod marks a sentence as being about the log, and adds what becomes of p99 in other periods, if that is known.
func withNextPeriod(sentence string, next *experiment.NextPeriod) string {
	if otherPeriods(next) == "" {
		return sentence
	}
	return strings.TrimSuffix(sentence, ".") + " on this log. " + otherPeriods(next)
}

// otherPeriods says what becomes of p99 in them. It is empty if that is unknown.
func otherPeriods(next *experiment.NextPeriod) string {
	if next == nil || !next.AcceptedP99.Known() {
		return ""
	}
	return fmt.Sprintf("In a typical %s p99 is %s, and in a bad one %s.",
		periodName(next.Length), inTypicalPeriod(next, figure.AcceptedP99), inBadPeriod(next, figure.AcceptedP99))
}

// nextPeriodBlocks gives the figures that decide for other periods, and what those rest on. It is empty for nil.
func nextPeriodBlocks(next *experiment.NextPeriod) []Block {
	if next == nil {
		return nil
	}
	var typical, bad []string
	steady, monthly := atSteadyTraffic(next)
	for _, n := range decidingFigures(&next.Set) {
		typical, bad = append(typical, n.String()+" "+inTypicalPeriod(next, n)), append(bad, n.String()+" "+inBadPeriod(steady, n))
	}
	note := "One period in 20 is worse than a bad one."
	if d := next.Difference.AcceptedP99; d.Known() && d != figure.Exact(0) {
		// A share of the typical p99 would mislead, since the large changes come in periods where p99 is large.
		note += fmt.Sprintf(" In nine of ten, p99 changes by %s to %s.", signedMs(d.Low), signedMs(d.High))
	}
	if note += fmt.Sprintf(" The log shows %s of trouble", Plural(next.Incidents, "spell")); next.Assumes {
		note += ", too little to go by, so incidents at published rates are assumed as well"
	}
	return []Block{
		List{
			fmt.Sprintf("In a typical %s: %s.", periodName(next.Length), strings.Join(typical, ", ")),
			fmt.Sprintf("In a bad one: %s.", strings.Join(bad, ", ")),
		},
		Note(note + "." + monthly),
	}
}

// atSteadyTraffic keeps a quiet period, in which fewer requests share the monthly prices, from passing for a
// dear one. It returns the figures with that left out, and the sentences that tell of it.
func atSteadyTraffic(next *experiment.NextPeriod) (*experiment.NextPeriod, string) {
	if !next.CostPerAccepted.Known() || !(next.FixedCost.Value > 0 || next.Baseline.FixedCost.Value > 0) {
		return next, ""
	}
	steady := *next
	steady.CostPerAccepted, steady.Baseline.CostPerAccepted = next.SteadyCost, next.BaselineSteadyCost
	fixed := Of(&next.Set, figure.FixedCost).String()
	if was := Of(&next.Baseline, figure.FixedCost); was.value.Known() && was.String() != fixed {
		fixed += fmt.Sprintf(" (baseline %s)", was)
	}
	return &steady, fmt.Sprintf(" The bad one's cost is at the log's volume of traffic. Monthly prices add %s whatever the traffic, so in a quiet %s an accepted answer may cost %s.",
		fixed, periodName(next.Length), inBadPeriod(next, figure.CostPerAccepted))
}

func signedMs(ms float64) string {
	if ms = math.Round(ms); ms == 0 {
		return "0"
	}
	return Change(0, figure.Exact(ms), figure.Milliseconds).String()
}

// inTypicalPeriod gives a figure, with its change unless that is too small for a forecast to mention.
func inTypicalPeriod(next *experiment.NextPeriod, n figure.Name) string {
	const leastRatio, leastShare = 0.0005, 0.00005
	text, base, by := Of(&next.Set, n).String(), next.Baseline.At(n).Value, next.Difference.At(n).Value
	least := leastRatio * base
	if n.Unit() == figure.Share {
		least = leastShare
	}
	if math.Abs(by) > least {
		text += fmt.Sprintf(" (%s)", Change(base, figure.Exact(by), n.Unit()))
	}
	return text
}

// inBadPeriod gives the bad end of a figure's interval, and the baseline's where that differs.
func inBadPeriod(next *experiment.NextPeriod, n figure.Name) string {
	bad := func(set *figure.Set) Cell {
		if n == figure.AcceptedRate {
			return Share(set.At(n).Low)
		}
		return exact(set.At(n).High, n.Unit())
	}
	after, before := bad(&next.Set).String(), bad(&next.Baseline)
	if before.value.Known() && before.String() != after {
		return fmt.Sprintf("%s (baseline %s)", after, before)
	}
	return after
}

// periodName names a length of time so that it can follow "a typical": "week", "3-day period".
func periodName(length time.Duration) string {
	const week = 7
	hours, days := math.Round(length.Hours()), math.Round(length.Hours()/24)
	switch {
	case hours <= 1:
		return "hour"
	case math.Abs(hours-24) <= 1:
		return "day"
	case hours < 48:
		return fmt.Sprintf("%.0f-hour period", hours)
	case days == week:
		return "week"
	}
	return fmt.Sprintf("%.0f-day period", days)
}
