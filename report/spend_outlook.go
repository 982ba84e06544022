package report

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/answer/spend"
)

// roughUSD is an amount that is not known to the cent.
func roughUSD(x figure.Number) Cell {
	c := USD(x)
	c.rough = true
	return c
}

func outlookSection(s *Section, r *spend.Result) {
	o := r.Outlook
	if o == nil {
		for _, caveat := range r.Month.Caveats {
			s.Add(Caveat(caveat))
		}
		return
	}
	outlookTable(s, o)
	s.Say("Expected is the average of what may happen. The bad case is exceeded about one time in ten, by busier days or more incidents than the log had. " +
		"Bad cases do not add up, over months or over teams, since not all go badly at once.")
	s.Say("Both take the growth as given. If traffic drifts from that, or prices or the policy change, the later periods can be far outside the bad case.")
	for _, caveat := range slices.Concat(o.Limits, r.Month.Caveats) {
		s.Add(Caveat(caveat))
	}
	s.Add(outlookChart(o), outlookBasis(r))
	if more := r.Month.AssumedMore(); more >= 0.005*r.Month.P90 && more > 0 {
		s.Add(Note(fmt.Sprintf("A bad month at today's traffic would cost about %s more, assuming published outage rates. That is no measurement, and is not in the figures above: "+
			"it gives each route a full outage of under 3 hours every 5 to 6 days, as often as OpenAI's and Anthropic's status pages showed an incident to August 2024 (Chu et al., ICPE 2025).", roughUSD(more))))
	}
	switch {
	case r.FaultsUSD == nil:
	case !r.FaultsUSD.Known():
		s.Say("What the scenario's faults cost is unknown: they send more calls to a route without a price.")
	default:
		s.Say("The scenario's faults change the bill by %s. They happen once, and are not in the forecast.", signedUSD(float64(*r.FaultsUSD)))
	}
}

// outlookTable has only the columns that say something.
func outlookTable(s *Section, o *spend.Outlook) {
	t := s.Table("", o.Unit, "expected", "bad case")
	var more []func(spend.Coming) Cell
	column := func(wanted bool, title string, cell func(spend.Coming) Cell) {
		if wanted {
			t.Columns, more = append(t.Columns, title), append(more, cell)
		}
	}
	column(o.Total.Fixed > 0, "of which fixed", func(p spend.Coming) Cell { return roughUSD(p.Fixed) })
	column(o.Growth != 0, "times the log's traffic", func(p spend.Coming) Cell {
		c := Number(p.Traffic)
		c.rough = true
		return c
	})
	column(slices.ContainsFunc(o.Periods, func(p spend.Coming) bool { return p.Failing >= 0.001 }), "more requests fail", func(p spend.Coming) Cell { return Share(p.Failing) })
	row := func(name Cell, p spend.Coming) {
		cells := []Cell{name, roughUSD(p.Expected), roughUSD(p.Bad)}
		for _, cell := range more {
			cells = append(cells, cell(p))
		}
		t.Row(cells...)
	}
	for _, p := range o.Periods {
		name := Text(p.Name)
		if o.Unit == "month" {
			name.key = p.From.Format("2006-01")
		}
		row(name, p)
	}
	if len(o.Periods) > 1 {
		row(Text("together"), o.Total)
	}
}

func outlookChart(o *spend.Outlook) *Bars {
	chart := &Bars{
		Title: "Spend by " + o.Unit + " to come", Unit: figure.USD, Parts: []string{"expected", "more in a bad case"},
		Caption: "Each bar is a calendar " + o.Unit + ", in US dollars. Its whole length, and the amount beside it, is the bad case.",
	}
	for _, p := range o.Periods {
		chart.Bars = append(chart.Bars, Bar{p.Name, []float64{float64(p.Expected), float64(p.Bad - p.Expected)}})
	}
	return chart
}

// outlookBasis says what a forecast rests on, and what it takes on trust.
func outlookBasis(r *spend.Result) Note {
	o, text := r.Outlook, "This rests on part of a day"
	if o.Days > 0 {
		text = "This rests on " + Plural(o.Days, "whole day") + " at the end of the log"
	}
	if m := &r.Month; m.Incidents > 0 {
		text += fmt.Sprintf(", and on %s, which change 30 days by %s on average", Plural(m.Incidents, "incident"), signedUSD(float64(m.IncidentsUSD)))
	}
	if o.Growth == 0 {
		text += ". Traffic is taken to stay level; for growth and more months, add for example --growth 10% --forecast 12m."
	} else {
		text += fmt.Sprintf(". Traffic changes by %+.4g%% a month from %s, for every team alike, and a route without a known limit is taken to carry it all.", 100*o.Growth, o.GrowthFrom.Format(time.DateOnly))
	}
	if o.Total.Fixed > 0 {
		text += " Fixed costs do not grow with traffic, and no more capacity is bought; a monthly price is for 30 days, so it follows the length of the " + o.Unit + "."
	}
	return Note(text)
}

// teamSection has each team's total. In detail it has every period too, for the teams or else for the workloads.
func teamSection(s *Section, r *spend.Result, detail bool) {
	o, fields := r.Outlook, r.Owners()
	if o == nil || len(fields) == 0 {
		return
	}
	for _, field := range fields {
		teams := firstOf(o.By[field], mostSpendLines)
		t := s.Table("Forecast by "+field, field, "expected, "+o.Total.Name, "bad case")
		for _, team := range teams {
			t.Row(ownerCell(team.Name), roughUSD(team.Total.Expected), roughUSD(team.Total.Bad))
		}
		t.Row(Text("all"), roughUSD(o.Total.Expected), roughUSD(o.Total.Bad))
		s.Add(leftOut(len(o.By[field]), mostSpendLines, "values of "+field))
		if detail && len(o.Periods) > 1 && (field != "workload" || len(fields) == 1) {
			teamsByPeriod(s, "Expected", field, o, teams, func(c spend.Case) figure.Number { return c.Expected })
			teamsByPeriod(s, "Bad case", field, o, teams, func(c spend.Case) figure.Number { return c.Bad })
		}
	}
	s.Add(Note("Expected spend adds up to that of all. The bad cases do not: each is that team's own one time in ten. For another field of the log, add --by FIELD."))
}

func teamsByPeriod(s *Section, what, field string, o *spend.Outlook, teams []spend.Team, of func(spend.Case) figure.Number) {
	t := s.Table(fmt.Sprintf("%s by %s", what, field), field)
	for _, p := range o.Periods {
		t.Columns = append(t.Columns, p.Name)
	}
	for _, team := range teams {
		cells := []Cell{ownerCell(team.Name)}
		for _, c := range team.Periods {
			cells = append(cells, roughUSD(of(c)))
		}
		t.Row(cells...)
	}
}

func ownerCell(name string) Cell { return Text(cmp.Or(name, "(none)")) }

// outlookSheet has a row for each period of the whole, whose field is "all", and of each team.
func outlookSheet(r *spend.Result) *Table {
	t := &Table{Title: "Forecast data", Columns: []string{"field", "name", "period", "first_day", "expected_usd", "bad_case_usd", "fixed_usd", "traffic_multiple"}}
	if r.Outlook == nil {
		return t
	}
	row := func(field, name string, p spend.Coming, c spend.Case) {
		first := p.From.Format(time.DateOnly)
		t.Row(Text(field), Text(name), Text(p.Name), Cell{text: first, key: first}, USD(c.Expected), USD(c.Bad), USD(c.Fixed), Number(p.Traffic))
	}
	for _, p := range r.Outlook.Periods {
		row("all", "", p, p.Case)
	}
	for _, field := range r.Owners() {
		for _, team := range r.Outlook.By[field] {
			for i, p := range r.Outlook.Periods {
				row(field, team.Name, p, team.Periods[i])
			}
		}
	}
	return t
}
