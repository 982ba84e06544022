package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/answer/spend"
)

// mostSpendLines is how many values of one dimension are shown. Times get as many as a month has days.
const mostSpendLines = 10

// Spend presents where the money went and what it may come to. If a forecast was asked for, that is its answer. inputs are as for [Analyze].
func Spend(r *spend.Result, forecastAsked bool, window Window, policyHash string, inputs ...string) *Document {
	d := &Document{Command: "spend", Result: r, Window: window, PolicyHash: policyHash, Sheet: spendSheet(r), data: []*Table{outlookSheet(r), overviewSheet(r)}}
	d.gaugeSpend(r)
	if d.Headline, d.Details = spendHeadline(r, forecastAsked); forecastAsked {
		d.Sheet = d.data[0]
	}
	var requests figure.Number
	for _, w := range r.Workloads {
		requests += w.Requests
	}
	switch d.Scope = Plural(requests, "request"); {
	case r.Conditions != "" && pricesImagined(r):
		d.Scope += ", at other prices, replayed with " + r.Conditions
	case r.Conditions != "":
		d.Scope += ", replayed with " + r.Conditions
	case pricesImagined(r):
		d.Scope += ", at other prices than were paid"
	case r.Repriced != nil:
		d.Scope += ", with prices for the calls that the log has as free"
	default:
		d.Scope += ", as logged"
	}
	if !r.Total.Total.Known() || forecastAsked && (r.Outlook == nil || !r.Outlook.Total.Expected.Known()) {
		d.Verdict = figure.Inconclusive
	}
	spendDoubts(d, r)
	if r.Total.Total.Known() {
		d.Answer().Add(spendTiles(r, forecastAsked))
		if !forecastAsked {
			fallbackSection(d.Section("Fallbacks"), r)
		}
		if !r.Month.Withheld {
			outlookSection(d.Section("Forecast"), r)
			teamSection(d.Section("Each team's forecast"), r, forecastAsked)
		}
		if forecastAsked {
			fallbackSection(d.Section("Fallbacks"), r)
		}
	}
	if r.Total.Total.Known() && r.NotReplayed == "" && len(r.UnpricedRoutes) == 0 {
		d.Next = recommendLine(inputs) + " --minimize cost"
	}
	splitSection(d.Section("Where the money went"), r)
	rescueSection(d.Section("Rescued answers"), r)
	if r.NotReplayed != "" {
		d.Section("Outages and budgets").Say("These need a replay, but %s.", r.NotReplayed)
		return d
	}
	outageSection(d.Section("An hour's outage"), r)
	fallbackBudgetSection(d.Section("Fallback budgets"), r)
	return d
}

// spendDoubts says what does not stand. A bill that was measured stays the answer when only the replays are in doubt.
func spendDoubts(d *Document, r *spend.Result) {
	var reasons []string
	for _, name := range slices.Sorted(maps.Keys(r.Workloads)) {
		reasons = append(reasons, r.Workloads[name].Inconclusive...)
	}
	if r.Omitted != "" || r.Conditions != "" {
		d.Doubt(append([]string{r.Omitted}, reasons...)...)
	} else if reasons != nil {
		d.Verdict, d.Details = figure.Inconclusive, shortened(reasons)
		d.Headline = "The bill stands, but what outages and budgets would do does not. " + d.Headline
	}
}

func spendTiles(r *spend.Result, forecastAsked bool) Tiles {
	past := Tiles{{Label: "spend", Value: USD(r.Total.Total)}, {Label: "fallback share", Value: Share(r.FallbackShare)}}
	if len(r.UnpricedRoutes) > 0 {
		past[0].Label = "known spend"
	}
	if r.RealUSD != nil {
		past[0].Label += " would have been"
		past[1] = Tile{Label: "real spend", Value: USD(*r.RealUSD)}
	}
	if r.Outlook == nil {
		return past
	}
	p := headlinePeriod(r.Outlook, forecastAsked)
	coming := Tiles{{Label: "expected, " + p.Name, Value: roughUSD(p.Expected)}, {Label: "bad case, " + p.Name, Value: roughUSD(p.Bad)}}
	if forecastAsked {
		return append(coming, past...)
	}
	return append(past, coming...)
}

func rescueSection(s *Section, result *spend.Result) {
	rescues := result.Rescues
	switch {
	case len(result.HiddenFallbacks) > 0:
		s.Say("The log does not show them for %s.", someNames(result.HiddenFallbacks))
	case len(rescues) == 0:
		s.Say("No retry, fallback or hedge gave an answer.")
	}
	if len(rescues) == 0 {
		return
	}
	t := s.Table("", "rescued by", "answers", "cost of each", "cost of a first answer")
	for _, r := range firstOf(rescues, mostListed) {
		t.Row(Text(fmt.Sprintf("%s: %s", r.Workload, r.By)), Count(r.Answers), USD(r.Each), USD(r.Usual))
	}
	s.Add(Note("The cost of each includes the attempts of that kind that were rejected or abandoned."), leftOut(len(rescues), mostListed, "rows"))
}

func outageSection(s *Section, r *spend.Result) {
	if len(r.Outages) == 0 {
		s.Say("The log is too short to replay an outage.")
		return
	}
	t := s.Table("", "route down", "extra spend", "more fall back", "more fail")
	for _, o := range r.Outages {
		t.Row(Text(o.Route), Figure(o.ExtraUSD, figure.USD), Count(o.FellBack), Count(o.Failed.Value))
	}
	hour := &r.Outages[0]
	s.Add(Note(fmt.Sprintf("Replayed in the busiest healthy hour, from %s UTC, whose %s usually cost %s. Failed calls are free, so spend falls where nothing, or a cheaper route, takes over.",
		Time(hour.From), Plural(hour.Requests, "request"), USD(hour.UsualUSD))))
	if hour.ReplayedMinutes < 60 {
		s.Add(Caveat(fmt.Sprintf("The log has only %s of traffic there, scaled up here to an hour.", Ms(hour.ReplayedMinutes*60_000))))
	}
	if len(r.UnpricedRoutes) > 0 {
		s.Add(Note("These hold the known spend. Extra spend is unknown where a route without a price takes over."))
	}
	if r.Inferred {
		s.Add(Caveat("The policy was inferred from the log, which does not show limits that were never reached. Name the real one with --policy."))
	}
	for _, o := range r.Outages {
		if len(o.RestsOn) > 0 {
			s.Add(Caveat(fmt.Sprintf("When %s is down its traffic goes to %s, which the log hardly saw answer, so that row is a guess.", o.Route, strings.Join(o.RestsOn, ", "))))
		}
	}
}

func fallbackBudgetSection(s *Section, r *spend.Result) {
	switch {
	case r.Inferred:
		s.Say("Name the policy with --policy to see when its budgets run out.")
	case len(r.Budgets) == 0:
		s.Say("The policy has no hourly or daily fallback budget, so nothing caps what an outage costs.")
	}
	t := s.Table("", "budget", "limit", "most used", "times run out", "requests failed")
	var events List
	for _, b := range firstOf(r.Budgets, mostListed) {
		name := b.Workload + ", " + b.Period
		t.Row(Text(name), USD(b.LimitUSD), USD(b.PeakUSD), Count(len(b.RanOut)), Count(b.Failed))
		if len(b.RanOut) > 0 {
			events = append(events, fmt.Sprintf("%s: on this traffic it first runs out at %s UTC.", name, Time(b.RanOut[0])))
		}
		for _, o := range b.Outages {
			fate := "it does not run out"
			if o.LastsMS.Known() {
				fate = fmt.Sprintf("it runs out after %s, and then %s an hour fail", Ms(o.LastsMS), Plural(o.FailedPerHour, "request"))
			}
			events = append(events, fmt.Sprintf("%s: in an outage of %s %s.", name, o.Route, fate))
		}
	}
	s.Add(leftOut(len(r.Budgets), mostListed, "budgets"), events)
}

func signedUSD(usd float64) string {
	if usd < 0 {
		return "-" + USD(-usd).String()
	}
	return "+" + USD(usd).String()
}
