package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/hindcast/hindcast/analysis"
	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/analysis/incident"
)

// How many causes, and effects of each, the table shows.
const mostIncidents, mostEffects = 5, 4

// addIncidents names the worst incident under the headline, lists the others, and looks closely at that one.
func (d *Document) addIncidents(a *analysis.Analysis, inputs []string) {
	if !a.IncidentsSought {
		return
	}
	s := d.Section("Incidents")
	switch {
	case len(a.Incidents) > 0:
		s.Add(incidentsTable(a.Incidents), incidentsNote(a.Incidents), leftOut(len(a.Incidents), mostIncidents, "incidents"))
	case len(a.Blips) == 0:
		s.Say("No route had a spell that was clearly worse than its usual.")
	}
	s.Add(blipsLine(a.Blips))
	if a.TracedShare < 1 {
		s.Add(Note(fmt.Sprintf("Incidents were sought in %s of the requests, and their counts are scaled up from those. All other figures count every request.", Share(a.TracedShare))))
	}
	if a.Worst == nil {
		return
	}
	s.Add(incidentsChart(a))
	d.Details = append(d.Details, worstSentence(&a.Incidents[0], a.Incidents[0].To.Before(a.Window.To.Add(-time.Minute))))
	words := replayCommand(a.Worst, inputs)
	closeupSection(d.Section("The worst incident"), &a.Incidents[0], a.Worst, words)
	d.Result = struct {
		*analysis.Analysis
		Command string `json:"worst_incident_command"`
	}{a, strings.Join(words, " ")}
}

// worstSentence says what happened and what callers met, for a reader who has not seen the manual. logGoesOn is set when the log outlasts it.
func worstSentence(in *incident.Incident, logGoesOn bool) string {
	text := fmt.Sprintf("Worst incident: %s %s for %s, %s.", in.Route, whatItDid(&in.Trouble), roughLength(in.To.Sub(in.From)), Window{in.From, in.To})
	switch {
	case in.Recovered == nil && logGoesOn:
		text += " The log has no answer from it after that."
	case in.Recovered == nil || !logGoesOn:
		text += " It may have outlasted the log."
	}
	text += " " + callersMet(&in.Harm)
	if len(in.Effects) > 0 {
		var routes []string
		limited := true
		for _, e := range in.Effects {
			routes, limited = append(routes, e.Route), limited && e.Kind == "rate_limit"
		}
		met := "then had trouble too"
		if limited {
			met = "answered 429"
		}
		text += fmt.Sprintf(" Its traffic spilled onto %s, which %s.", routeNames(routes), met)
	}
	return text
}

func whatItDid(t *incident.Trouble) string {
	switch t.Kind {
	case "hang":
		return "hung"
	case "outage":
		return "was down"
	case "rate_limit":
		return "answered 429"
	case "validation":
		return "gave answers that failed validation"
	case "slow":
		return fmt.Sprintf("was %.1f times as slow as usual", t.Slowdown)
	}
	return fmt.Sprintf("failed %.0f%% of its calls", 100*t.Failed)
}

func callersMet(h *incident.Harm) string {
	text := "No more requests failed than usual"
	if h.ExcessFailed > 0 {
		text = Plural(h.ExcessFailed, "more request") + " failed than usual"
	}
	switch {
	case h.ExcessSlow > 0:
		text += fmt.Sprintf("; %s took over twice as long (p99 %s, usually %s)", Count(h.ExcessSlow), Ms(h.P99), Ms(h.UsualP99))
	case h.ExcessDetoured > 0:
		text += fmt.Sprintf("; %s needed a retry or a fallback", Count(h.ExcessDetoured))
	}
	if h.Users > 0 {
		text += fmt.Sprintf(". It hurt at least %s", Plural(h.Users, "user"))
	}
	return text + "."
}

// routeNames lists up to three names, and counts the rest.
func routeNames(names []string) string {
	const most = 3
	if len(names) > most {
		names = append(names[:most-1:most-1], Plural(len(names)-most+1, "other route"))
	}
	if last := len(names) - 1; last > 0 {
		return strings.Join(names[:last], ", ") + " and " + names[last]
	}
	return strings.Join(names, "")
}

// roughLength drops the seconds from a length of several minutes.
func roughLength(d time.Duration) string {
	if d < 2*time.Minute || d >= 2*time.Hour {
		return Duration(d.Round(time.Second)).String()
	}
	return fmt.Sprintf("%.0f min", d.Minutes())
}

func kindWords(kind string) string { return strings.Replace(kind, "rate_limit", "429s", 1) }

func incidentsTable(incidents []incident.Incident) *Table {
	t := &Table{Columns: []string{"cause, and its effects", "from (UTC)", "to", "p99", "usual p99", "extra failed", "extra slow", "extra spend"}}
	users := namesUsers(incidents)
	if users {
		t.Columns = append(t.Columns, "users hurt")
	}
	row := func(mark string, in *incident.Trouble, from, spend Cell) {
		cells := []Cell{
			Text(fmt.Sprintf("%s %s on %s", mark, kindWords(in.Kind), in.Route)), from, clockAfter(in.From, in.To), Ms(in.P99), Ms(in.UsualP99),
			Count(in.ExcessFailed), Count(in.ExcessSlow), spend,
		}
		if users {
			cells = append(cells, Count(in.Users))
		}
		t.Row(cells...)
	}
	for i, in := range firstOf(incidents, mostIncidents) {
		row(fmt.Sprintf("%d.", i+1), &in.Trouble, Time(in.From), extraSpend(in.ExtraUSD))
		for _, e := range firstOf(in.Effects, mostEffects) {
			row("↳", &e, clockAfter(in.From, e.From), Cell{})
		}
		if more := len(in.Effects) - mostEffects; more > 0 {
			t.Row(Text("↳ " + Plural(more, "more route")))
		}
	}
	return t
}

func namesUsers(incidents []incident.Incident) bool {
	return slices.ContainsFunc(incidents, func(in incident.Incident) bool { return in.Users.Known() })
}

// extraSpend shows no amount that the requests' sizes alone could explain.
func extraSpend(usd figure.Figure) Cell {
	if usd.Known() && usd.Holds(0) {
		return Change(0, usd, figure.USD)
	}
	return USD(usd.Value)
}

// clockAfter shows a time without its date if that is the date of an earlier one.
func clockAfter(earlier, t time.Time) Cell {
	c := Time(t)
	if date, clock, _ := strings.Cut(c.text, " "); date == earlier.UTC().Format(time.DateOnly) {
		c.text = clock
	}
	return c
}

func incidentsNote(incidents []incident.Incident) Note {
	text := "Worst first. Extra is above what as many requests usually have, and a slow one took over twice its usual time."
	if slices.ContainsFunc(firstOf(incidents, mostIncidents), func(in incident.Incident) bool { return len(in.Effects) > 0 }) {
		text += " ↳ marks trouble on a route that took the cause's traffic; one request can meet several, and the cause's figures count it once."
	}
	if !namesUsers(incidents) {
		text += " How many users were hurt is unknown, since these requests have no end_user."
	}
	return Note(text)
}

// blipsLine is all that is said of routine 429s and other blips.
func blipsLine(blips []incident.Blips) Paragraph {
	var all, limited int
	var failed figure.Number
	var routes []string
	for _, b := range blips {
		if all, failed = all+b.Count, failed+b.ExcessFailed; b.Kind == "rate_limit" {
			limited += b.Count
		}
		if !slices.Contains(routes, b.Route) {
			routes = append(routes, b.Route)
		}
	}
	var kinds []string
	if limited > 0 {
		kinds = append(kinds, Plural(limited, "burst")+" of 429s")
	}
	switch {
	case all == 0:
		return ""
	case limited == 0:
		kinds = append(kinds, Plural(all, "blip"))
	case all > limited:
		kinds = append(kinds, Plural(all-limited, "other blip"))
	}
	return Paragraph(fmt.Sprintf("Brief or routine: %s on %s, with %s in all.", strings.Join(kinds, " and "), routeNames(routes), Plural(failed, "extra failed request")))
}

func incidentsChart(a *analysis.Analysis) *Timeline {
	lanes := map[string][]Span{}
	for _, in := range a.Incidents {
		for _, t := range append([]incident.Trouble{in.Trouble}, in.Effects...) {
			lanes[t.Route] = append(lanes[t.Route], Span{t.From, t.To, t.Kind})
		}
	}
	chart := &Timeline{Title: "Incidents by route", Caption: "Every cause and effect in the log, without the blips. Times are UTC.", Window: Window(a.Window)}
	for _, name := range slices.Sorted(maps.Keys(lanes)) {
		slices.SortFunc(lanes[name], func(x, y Span) int { return x.From.Compare(y.From) })
		chart.Lanes = append(chart.Lanes, Lane{name, lanes[name]})
	}
	return chart
}
