package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/answer/drill"
)

// Drill presents what a gateway did beside what its policy predicts. conditions describes any scenario.
func Drill(r *drill.Result, window Window, policyHash, conditions string) *Document {
	d := &Document{Command: "drill", Result: r, Window: window, PolicyHash: policyHash, Sheet: figureSheet("workload", "source", "requests")}
	var misses []string
	requests, judged := 0, 0
	for _, name := range slices.Sorted(maps.Keys(r.Workloads)) {
		o := r.Workloads[name]
		if requests += o.Requests; o.Judged() {
			judged++
		}
		if missed := drillSection(d.Section(name), o); len(missed) > 0 {
			misses = append(misses, fmt.Sprintf("%s (%s)", name, strings.Join(missed, ", ")))
		}
		d.Sheet.figureRow(&o.Predicted, Text(name), Text("predicted"), Count(o.Requests))
		d.Sheet.figureRow(&o.Observed, Text(name), Text("observed"), Count(o.Requests))
	}
	if d.Scope = Plural(requests, "request"); conditions != "" {
		d.Scope += ", " + conditions
	}
	switch {
	case judged == 0:
		d.Verdict, d.Headline = figure.Inconclusive, fmt.Sprintf("No workload had the %d requests that it takes to judge. Raise --for or --traffic.", drill.LeastRequests)
	case len(misses) > 0 && r.Lagged():
		d.Verdict, d.Headline = figure.Inconclusive, fmt.Sprintf("The gateway differs from the prediction, but this machine sent requests up to %s late. Lower --traffic, or use a quieter machine.", Ms(r.LagMS))
	case len(misses) > 0:
		d.Verdict, d.Headline = figure.Fail, "The gateway does not do what the policy predicts for "+fewOf(misses)+"."
	case judged < len(r.Workloads):
		d.Verdict, d.Headline = figure.Pass, fmt.Sprintf("The gateway does what the policy predicts for the %d of %d workloads that had enough requests.", judged, len(r.Workloads))
	default:
		d.Verdict, d.Headline = figure.Pass, "The gateway does what the policy predicts."
	}
	d.gaugeRows("", d.Sheet, 2)
	return d
}

// drillSection returns the names of the figures that count against the gateway.
func drillSection(s *Section, o *drill.Outcome) (missed []string) {
	s.Add(tilesOf(&o.Observed))
	figures := s.Table("", "", "predicted", "observed", "agrees")
	for _, n := range shownFigures(nil, &o.Observed) {
		verdict := Text("")
		switch {
		case !o.Judged() || !slices.ContainsFunc(drill.Tolerances(), func(t drill.Tolerance) bool { return t.Figure == n }):
		case slices.Contains(o.Misses, n.Key()):
			verdict = Text("no").Toned(figure.Fail)
		case o.Observed.At(n).Known():
			verdict = Text("yes").Toned(figure.Pass)
		}
		figures.Row(Label(n), Of(&o.Predicted, n), Of(&o.Observed, n), verdict)
	}
	for _, route := range slices.Sorted(maps.Keys(o.Routes)) {
		load := o.Routes[route]
		figures.Row(Text("attempts on "+route), Count(load.Predicted.Value), Count(load.Observed), Text(""))
	}
	plot := Tails("Accepted latency", 0, Tail("observed", BaseLine, o.ObservedLatency), Tail("predicted", Line, o.PredictedLatency))
	plot.Caption = "The drill's requests as the policy predicts and as the gateway served them. " + agreeingTails
	s.Add(plot)
	if !o.Judged() {
		s.Add(Caveat(fmt.Sprintf("With %s, under %d, this workload is not judged.", Plural(o.Requests, "request"), drill.LeastRequests)))
		return nil
	}
	for n := range figure.Names {
		if slices.Contains(o.Misses, n.Key()) {
			missed = append(missed, n.String())
		}
	}
	surprises(s, o, len(missed) > 0)
	return missed
}

func surprises(s *Section, o *drill.Outcome, inDetail bool) {
	strayed := 0
	for _, surprise := range o.Surprises {
		strayed += surprise.Requests
	}
	s.Add(Note(fmt.Sprintf("%s of %s made the same attempts as in one of the replays.", Count(o.Requests-strayed), Plural(o.Requests, "request"))))
	if !inDetail || strayed == 0 {
		return
	}
	const shown = 3
	var list List
	for _, surprise := range o.Surprises[:min(len(o.Surprises), shown)] {
		list = append(list, fmt.Sprintf("%s: predicted %s; observed %s.", Plural(surprise.Requests, "request"), surprise.Predicted, surprise.Observed))
	}
	s.Say("The commonest differences:")
	s.Add(list)
}
