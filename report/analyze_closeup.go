package report

import (
	"fmt"
	"strings"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/analysis/incident"
)

var clockAxis = Axis{Label: "time", Clock: true}

// closeupSection follows one incident over time, and gives the command that replays it.
func closeupSection(s *Section, in *incident.Incident, c *incident.Closeup, command []string) {
	s.Say("To find which setting would have helped, replay the time around it:")
	s.Add(shellLines(command))

	each := "a minute"
	if c.Timeline.StepMinutes > 1 {
		each = fmt.Sprintf("in %d minutes", c.Timeline.StepMinutes)
	}
	plot := func(title, caption string, y Axis, series []Series) *Plot {
		return &Plot{Title: title, Caption: caption + " The incident is shaded.", X: clockAxis, Y: y, Series: series, Bands: []Span{{in.From, in.To, in.Kind}}}
	}
	t := &c.Timeline
	s.Add(
		plot("Failed calls by route", "A call counts in the minute that it started, and so does each retry.", Axis{Label: "failed calls " + each},
			routeSeries(t, func(c incident.Calls) figure.Number { return c.Failed })),
		plot("Where the traffic went", "Calls that a route answered well. Where one line falls, those that rise took its traffic.", Axis{Label: "accepted calls " + each},
			routeSeries(t, func(c incident.Calls) figure.Number { return c.Accepted })),
		plot("Latency by route", "The median of each route's accepted calls. A line breaks where there were none.", Axis{Label: "median latency", Unit: figure.Milliseconds},
			routeSeries(t, func(c incident.Calls) figure.Number { return c.P50 })),
		plot("What callers met", "Requests by when they arrived. A slow one was answered in over twice its usual time.", Axis{Label: "requests " + each}, []Series{
			stepSeries("slow", t, func(s *incident.Step) figure.Number { return s.Slow }),
			stepSeries("failed", t, func(s *incident.Step) figure.Number { return s.Failed }),
		}),
		briefTable(&c.Brief), Note("Under each route are its failed calls, of all its calls. --format json has each minute and more routes."),
	)
}

func stepSeries(name string, t *incident.Timeline, value func(*incident.Step) figure.Number) Series {
	s := Series{Name: name}
	for i := range t.Steps {
		s.Points = append(s.Points, Point{Clock(t.Steps[i].From), float64(value(&t.Steps[i]))})
	}
	return s
}

func routeSeries(t *incident.Timeline, value func(incident.Calls) figure.Number) (series []Series) {
	const mostLines = 5
	for r, name := range firstOf(t.Routes, mostLines) {
		series = append(series, stepSeries(name, t, func(s *incident.Step) figure.Number { return value(s.Routes[r]) }))
	}
	return series
}

func briefTable(t *incident.Timeline) *Table {
	const mostRoutes = 3
	routes := firstOf(t.Routes, mostRoutes)
	table := &Table{Columns: append(append([]string{"from (UTC)"}, routes...), "failed requests", "slow requests")}
	for i, step := range t.Steps {
		cells := []Cell{clockAfter(t.Steps[max(i-1, 0)].From, step.From)}
		for _, calls := range step.Routes[:len(routes)] {
			cells = append(cells, Text(fmt.Sprintf("%s of %s", Count(calls.Failed), Count(calls.Attempts))))
		}
		table.Row(append(cells, Count(step.Failed), Count(step.Slow))...)
	}
	return table
}

// replayCommand returns the words, each with its flag, of the search for a policy that copes with an incident.
func replayCommand(c *incident.Closeup, inputs []string) []string {
	const layout = "2006-01-02T15:04Z"
	words := []string{"hindcast recommend"}
	for i, arg := range inputs {
		if i > 0 && strings.HasPrefix(inputs[i-1], "--") {
			words[len(words)-1] += " " + shellWord(arg)
		} else {
			words = append(words, shellWord(arg))
		}
	}
	words = append(words, "--since "+c.Since.Format(layout), "--until "+c.Until.Format(layout))
	if c.MostlyFailed {
		words = append(words, "--minimize failures")
	}
	// A rescue costs money, and recommend allows none unless it is told to.
	return append(words, "--max-cost +10%", "--out incident")
}

// shellLines breaks a command into lines that fit a terminal.
func shellLines(words []string) Code {
	const indent, goesOn = "  ", " \\"
	lines := []string{words[0]}
	for _, word := range words[1:] {
		if last := &lines[len(lines)-1]; width(indent+*last+" "+word+goesOn) <= lineWidth {
			*last += " " + word
		} else {
			lines = append(lines, indent+word)
		}
	}
	return Code(strings.Join(lines, goesOn+"\n"))
}
