package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/answer/spend"
	"github.com/hindcast/hindcast/routing"
)

// mostSpendLines is how many values of one dimension are shown. Days get a whole month.
const mostSpendLines = 10

// Spend presents where the money went and what it may come to. inputs are as for [Analyze].
func Spend(r *spend.Result, window Window, policyHash string, inputs ...string) *Document {
	d := &Document{Command: "spend", Result: r, Window: window, PolicyHash: policyHash, Headline: spendHeadline(r), Sheet: spendSheet(r)}
	var requests figure.Number
	for _, w := range r.Workloads {
		requests += w.Requests
	}
	switch d.Scope = Plural(requests, "request"); {
	case r.Conditions != "" && r.Repriced != nil:
		d.Scope += ", at other prices, replayed with " + r.Conditions
	case r.Conditions != "":
		d.Scope += ", replayed with " + r.Conditions
	case r.Repriced != nil:
		d.Scope += ", at other prices than the log's"
	default:
		d.Scope += ", as logged"
	}
	if !r.Total.Total.Known() {
		d.Verdict = figure.Inconclusive
	}
	spendDoubts(d, r)
	d.gaugeSpend(r)
	if !r.Month.Withheld {
		monthSection(d.Section("A month"), r)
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

// roughUSD is an amount that is not known to the cent.
func roughUSD(x figure.Number) Cell {
	c := USD(x)
	c.rough = true
	return c
}

func monthSection(s *Section, r *spend.Result) {
	m := &r.Month
	label := "spend"
	if len(r.UnpricedRoutes) > 0 {
		label = "known spend"
	}
	s.Add(Tiles{{Label: label, Value: USD(r.Total.Total)}, {Label: "a month, p50", Value: roughUSD(m.P50)}, {Label: "a month, p90", Value: roughUSD(m.P90)}})
	chart := &Plot{
		Title: "What a month may cost", Caption: "A curve crosses 10% at its p90 and 1% at its p99.",
		X: Axis{Label: "spend in 30 days", Unit: figure.USD}, Y: Axis{Label: "months that cost more", Unit: figure.Share, Log: true},
	}
	t := s.Table("", fmt.Sprintf("%d days", spend.MonthDays), "p50", "p90", "p99")
	row := func(label string, q *spend.Quantiles, style Style) {
		if q == nil || !q.P50.Known() {
			return
		}
		t.Row(Text(label), roughUSD(q.P50), roughUSD(q.P90), roughUSD(q.P99))
		curve := Series{Name: label, Style: style}
		for dearer := 0.99; dearer >= 0.005; dearer -= min(dearer/10, 1-dearer, 0.04) {
			curve.Points = append(curve.Points, Point{q.Months[int((1-dearer)*float64(len(q.Months)))], dearer})
		}
		chart.Series = append(chart.Series, curve)
	}
	row("from the log", &m.Quantiles, Line)
	row("assuming published outage rates", m.Assumed, BaseLine)
	if m.P50.Known() {
		basis := "part of a day"
		if m.WholeDays > 0 {
			basis = Plural(m.WholeDays, "whole day")
		}
		if m.Incidents > 0 {
			basis += fmt.Sprintf(" and %s; incidents change a month by %s on average", Plural(m.Incidents, "incident"), signedUSD(float64(m.IncidentsUSD)))
		}
		s.Add(Note("Resampled from " + basis + ". Traffic and prices are taken to stay as they are."))
	}
	for _, caveat := range m.Caveats {
		s.Add(Caveat(caveat))
	}
	if m.Assumed != nil {
		s.Add(Note("The second row is an assumption, not a measurement. It adds, for each route, an incident every 5 to 6 days that lasts under 3 hours on average, " +
			"as OpenAI's and Anthropic's status pages showed to August 2024 (Chu et al., ICPE 2025), and takes each for a full outage."))
	}
	switch {
	case r.FaultsUSD == nil:
	case !r.FaultsUSD.Known():
		s.Say("What the scenario's faults cost is unknown: they send more calls to a route without a price.")
	default:
		s.Say("The scenario's faults change the bill by %s. They happen once, and are not in the month.", signedUSD(float64(*r.FaultsUSD)))
	}
	s.Add(chart)
}

func splitSection(s *Section, r *spend.Result) {
	// A part that nothing is known to be spent on takes no column.
	var shown []int
	for i, part := range r.Total.Parts() {
		if *part > 0 || i == int(routing.Fallback) && len(r.HiddenFallbacks) > 0 {
			shown = append(shown, i)
		}
	}
	names := make([]string, len(shown))
	for i, part := range shown {
		names[i] = spend.PartNames[part]
	}
	last := []string{"total"}
	if len(r.UnpricedRoutes) > 0 {
		last = []string{"known total", "unpriced calls"}
	}
	row := func(t *Table, line spend.Line) (bar Bar) {
		cells := []Cell{Text(cmp.Or(line.Name, "(none)"))}
		for _, part := range shown {
			cells, bar.Values = append(cells, USD(*line.Parts()[part])), append(bar.Values, figure.Or(float64(*line.Parts()[part]), 0))
		}
		if cells = append(cells, USD(line.Total)); len(r.UnpricedRoutes) > 0 {
			cells = append(cells, Count(line.Unpriced))
		}
		t.Row(cells...)
		bar.Name = cells[0].String()
		return bar
	}
	for _, dimension := range slices.Concat([]string{"route"}, slices.DeleteFunc(slices.Clone(r.Dimensions), func(d string) bool { return d == "route" })) {
		lines, most := r.By[dimension], mostSpendLines
		if dimension != "route" && (len(lines) < 2 || !r.Total.Total.Known()) {
			continue
		}
		if dimension == "day" {
			most = spend.MonthDays + 1
			lines = lines[max(len(lines)-most, 0):]
		}
		t := s.Table("", slices.Concat([]string{dimension}, names, last)...)
		chart := &Bars{Title: "Spend by " + dimension, Unit: figure.USD, Parts: names}
		for _, line := range firstOf(lines, most) {
			chart.Bars = append(chart.Bars, row(t, line))
		}
		if dimension == "route" {
			row(t, spend.Line{Name: "all", Split: r.Total.Split})
			s.Add(Note("Rejected answers failed validation or were refusals. Abandoned attempts were cut, cancelled or lost, and their cost is an estimate."),
				priceNote(r.Prices), fixedNote(r.FixedCosts), hiddenFallbacksCaveat(r.HiddenFallbacks))
			if len(r.HiddenFallbacks) > 0 {
				s.Add(Note("Unsplit is first attempts, retries and fallbacks together."))
			}
		}
		s.Add(leftOut(len(r.By[dimension]), most, "values of "+dimension), chart)
	}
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
	t := s.Table("", "rescued by", "answers", "spend", "each", "a first answer")
	for _, r := range firstOf(rescues, mostListed) {
		t.Row(Text(fmt.Sprintf("%s: %s", r.Workload, r.By)), Count(r.Answers), USD(r.USD), USD(r.Each), USD(r.Usual))
	}
	s.Add(Note("Spend here includes the attempts of that kind that were rejected or abandoned."), leftOut(len(rescues), mostListed, "rows"))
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

// spendSheet has the finest split and no subtotals, so that a spreadsheet can sum or pivot any column.
// The columns for what is unsplit, fixed or unpriced are there only when something is.
func spendSheet(r *spend.Result) *Table {
	t := &Table{Columns: append(slices.Clone(r.Dimensions), "attempts")}
	var parts []int
	for i, name := range spend.PartNames {
		if (name != "unsplit" || len(r.HiddenFallbacks) > 0) && (name != "fixed" || r.Total.Fixed > 0) {
			parts, t.Columns = append(parts, i), append(t.Columns, name+"_usd")
		}
	}
	t.Columns = append(t.Columns, "total_usd")
	if len(r.UnpricedRoutes) > 0 {
		t.Columns = append(t.Columns, "unpriced_attempts")
	}
	for _, row := range r.Rows {
		var cells []Cell
		for _, value := range row.Values {
			cells = append(cells, Text(value))
		}
		cells = append(cells, Count(row.Attempts))
		for _, i := range parts {
			cells = append(cells, USD(*row.Parts()[i]))
		}
		t.Row(append(cells, USD(row.Total), Count(row.Unpriced))...) // a row ends with the columns
	}
	return t
}

func (d *Document) gaugeSpend(r *spend.Result) {
	d.gauge("known_cost_usd", USD(r.Total.Total), nil)
	d.gauge("unpriced_attempts", Count(r.Total.Unpriced), nil)
	d.gaugeRows("split_", d.Sheet, len(r.Dimensions))
	for _, name := range slices.Sorted(maps.Keys(r.Workloads)) {
		d.gaugeSet("", &r.Workloads[name].Set, labels{"workload", name})
		d.gauge("requests", Count(r.Workloads[name].Requests), labels{"workload", name})
	}
	if !r.Month.Withheld {
		d.gauge("month_p50_usd", USD(r.Month.P50), nil)
		d.gauge("month_p90_usd", USD(r.Month.P90), nil)
		d.gauge("month_p99_usd", USD(r.Month.P99), nil)
	}
}

func signedUSD(usd float64) string {
	if usd < 0 {
		return "-" + USD(-usd).String()
	}
	return "+" + USD(usd).String()
}
