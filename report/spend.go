package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/sim/spend"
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
	if d.Scope = Plural(requests, "request") + ", as logged"; r.Conditions != "" {
		d.Scope = Plural(requests, "request") + ", replayed with " + r.Conditions
	}
	if r.Total.Total.Known() {
		monthSection(d.Section("A month"), r)
		d.Next = recommendLine(inputs) + " --minimize cost"
	} else {
		d.Verdict = Inconclusive
	}
	splitSection(d.Section("Where the money went"), r)
	rescueSection(d.Section("Rescued answers"), r.Rescues)
	outageSection(d.Section("An hour's outage"), r)
	fallbackBudgetSection(d.Section("Fallback budgets"), r)
	return d
}

func spendHeadline(r *spend.Result) string {
	total := r.Total.Total
	if !total.Known() {
		var routes []string
		for _, line := range r.By["route"] {
			if !line.Total.Known() {
				routes = append(routes, line.Name)
			}
		}
		return fmt.Sprintf("Spend is unknown, because calls to %s have no known cost. Log their cost, or their tokens with a price in the policy or --prices.",
			strings.Join(firstOf(routes, mostSpendLines), ", "))
	}
	verb := "was"
	if r.Conditions != "" {
		verb = "would have been"
	}
	text := fmt.Sprintf("Spend %s %s", verb, USD(total))
	if total > 0 {
		text += fmt.Sprintf(", %s of it on retries, fallbacks, hedges and unused answers", Share(1-r.Total.Primary/total))
	}
	switch m := &r.Month; {
	case !m.P50.Known():
		return text + ". The log is too short to forecast a month."
	case m.TooShort:
		return text + fmt.Sprintf(". A month like it costs roughly %s, but the log is too short to rely on that.", roughUSD(m.P50))
	default:
		return text + fmt.Sprintf(". A month like it costs %s, and over %s one month in ten.", roughUSD(m.P50), roughUSD(m.P90))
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
	s.Add(Tiles{{Label: "spend", Value: USD(r.Total.Total)}, {Label: "a month, p50", Value: roughUSD(m.P50)}, {Label: "a month, p90", Value: roughUSD(m.P90)}})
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
	if r.FaultsUSD != nil {
		s.Say("The scenario's faults change the bill by %s. They happen once, and are not in the month.", signedUSD(float64(*r.FaultsUSD)))
	}
	s.Add(chart)
}

func splitSection(s *Section, r *spend.Result) {
	// A part that nothing was spent on takes no column.
	var shown []int
	for i, part := range r.Total.Parts() {
		if *part != 0 {
			shown = append(shown, i)
		}
	}
	names := make([]string, len(shown))
	for i, part := range shown {
		names[i] = spend.PartNames[part]
	}
	row := func(t *Table, line spend.Line) (bar Bar) {
		cells := []Cell{Text(cmp.Or(line.Name, "(none)"))}
		for _, part := range shown {
			cells, bar.Values = append(cells, USD(*line.Parts()[part])), append(bar.Values, float64(*line.Parts()[part]))
		}
		t.Row(append(cells, USD(line.Total))...)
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
		t := s.Table("", slices.Concat([]string{dimension}, names, []string{"total"})...)
		chart := &Bars{Title: "Spend by " + dimension, Unit: figure.USD, Parts: names}
		for _, line := range firstOf(lines, most) {
			chart.Bars = append(chart.Bars, row(t, line))
		}
		if dimension == "route" {
			row(t, spend.Line{Name: "all", Split: r.Total.Split})
			s.Add(Note("Rejected answers failed validation or were refusals. Abandoned attempts were cut, cancelled or lost, and their cost is an estimate."),
				priceNote(r.Prices))
		}
		s.Add(leftOut(len(r.By[dimension]), most, "values of "+dimension), chart)
	}
}

func rescueSection(s *Section, rescues []spend.Rescue) {
	if len(rescues) == 0 {
		s.Say("No retry, fallback or hedge gave an answer.")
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
		s.Add(Caveat(fmt.Sprintf("The log has only %s of traffic, scaled up here to an hour.", Ms(hour.ReplayedMinutes*60_000))))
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
func spendSheet(r *spend.Result) *Table {
	t := &Table{Columns: append(slices.Clone(r.Dimensions), "attempts")}
	for _, name := range append(slices.Clone(spend.PartNames), "total") {
		t.Columns = append(t.Columns, name+"_usd")
	}
	for _, row := range r.Rows {
		var cells []Cell
		for _, value := range row.Values {
			cells = append(cells, Text(value))
		}
		cells = append(cells, Count(row.Attempts))
		for _, part := range row.Parts() {
			cells = append(cells, USD(*part))
		}
		t.Row(append(cells, USD(row.Total))...)
	}
	return t
}

func signedUSD(usd float64) string {
	if usd < 0 {
		return "-" + USD(-usd).String()
	}
	return "+" + USD(usd).String()
}
