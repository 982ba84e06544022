package report

import (
	"maps"
	"slices"
	"time"

	"github.com/hindcast/hindcast/analysis"
	"github.com/hindcast/hindcast/analysis/drift"
	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/analysis/incident"
)

// gaugeAnalysis gives the whole log, workloads, groups and routes names of their own, so that a sum over one counts nothing twice.
func (d *Document) gaugeAnalysis(a *analysis.Analysis) {
	d.gaugeFlag("incomplete", a.Omitted != "", nil)
	d.gaugeMeasures("overall_", a.Total, nil)
	for _, name := range slices.Sorted(maps.Keys(a.Workloads)) {
		w, l := a.Workloads[name], labels{"workload", name}
		d.gaugeMeasures("", w.Measures, l)
		for _, c := range w.Checks {
			d.gauge("limit_"+c.Key, exact(float64(c.Bound), c.Name.Unit()), l)
			d.gaugeVerdict("limit_verdict", c.Verdict, l.and("figure", figureLabel(c.Key, c.Name.Unit())))
		}
	}
	for _, g := range a.Groups {
		l := labels{"workload", g.Workload}
		for _, field := range a.By {
			l = l.and(field, g.Fields[field])
		}
		d.gaugeMeasures("group_", g.Measures, l)
	}
	for _, name := range slices.Sorted(maps.Keys(a.Total.Routes)) {
		d.gaugeRoute(a.Total.Routes[name], labels{"route", name})
		if a.IncidentsSought {
			d.gaugeIncidents(a.Incidents, name)
		}
	}
	d.gaugeDrifts(&a.Result)
}

// figureLabel names a figure as its metric does.
func figureLabel(key string, u figure.Unit) string {
	stem, unit, _ := metricName(key, u)
	return stem + unit
}

func (d *Document) gaugeMeasures(prefix string, m *analysis.Measures, l labels) {
	d.gaugeSet(prefix, &m.Set, l)
	d.gauge(prefix+"requests", Count(m.Requests), l)
	d.gauge(prefix+"attempts", Count(m.Attempts), l)
	d.gauge(prefix+"unpriced_attempts", Count(m.Unpriced), l)
	d.gauge(prefix+"primary_accepted_rate", Figure(m.PrimaryRate, figure.Share), l)
	d.gauge(prefix+"contract_valid_rate", Figure(m.ContractValid, figure.Share), l)
	d.gauge(prefix+"deadline_exhaustion_rate", Figure(m.DeadlineExhausted, figure.Share), l)
	for _, class := range slices.Sorted(maps.Keys(m.Failures)) {
		if prefix != "group_" { // whose labels are the user's
			d.gauge(prefix+"failed_requests", Count(m.Failures[class]), l.and("class", class.String()))
		}
	}
}

func (d *Document) gaugeRoute(r *analysis.RouteMeasures, l labels) {
	d.gauge("route_attempts", Count(r.Attempts), l)
	d.gauge("route_accepted_rate", Figure(r.AcceptedRate, figure.Share), l)
	d.gauge("route_total_cost_usd", Figure(r.TotalCost, figure.USD), l)
	for key, t := range map[string]analysis.Latency{"route_latency_": r.Answer, "route_ttft_": r.FirstToken} {
		for level, f := range map[string]figure.Figure{"p50": t.P50, "p95": t.P95, "p99": t.P99} {
			d.gauge(key+level, Figure(f, figure.Milliseconds), l)
		}
	}
}

// gaugeIncidents adds up the incidents that began on a route. A series for each would be a new one every night.
func (d *Document) gaugeIncidents(incidents []incident.Incident, route string) {
	var count, failed, excess figure.Number
	var lasted time.Duration
	for _, in := range incidents {
		if in.Route == route {
			count, failed, excess, lasted = count+1, failed+in.FailedRequests, excess+in.ExcessFailed, lasted+in.To.Sub(in.From)
		}
	}
	l := labels{"route", route}
	d.gauge("route_incidents", Count(count), l)
	d.gauge("route_incident", Duration(lasted), l)
	d.gauge("route_incident_failed_requests", Count(failed), l)
	d.gauge("route_incident_excess_failed_requests", Count(excess), l)
}

func (d *Document) gaugeDrifts(r *drift.Result) {
	for _, c := range r.DriftChecks {
		l := labels{"route", c.Route, "measure", string(c.Measure)}
		if d.gaugeFlag("drift_checked", c.Skipped == "", l); c.Skipped == "" {
			d.gaugeFlag("drift", slices.ContainsFunc(r.Drifts, func(f drift.Drift) bool { return f.Route == c.Route && f.Measure == c.Measure }), l)
		}
	}
	for _, f := range r.Drifts {
		l, unit := labels{"route", f.Route, "measure", string(f.Measure)}, f.Measure.Unit()
		d.gaugeTime("drift_since", f.Since, l)
		d.gauge("drift_now", exact(float64(f.Now), unit), l)
		d.gauge("drift_usual", exact(float64(f.Usual), unit), l)
		d.gauge("drift_usual_top", exact(float64(f.High), unit), l)
	}
}
