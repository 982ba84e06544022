package analysis

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/hindcast/hindcast/analysis/drift"
	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/analysis/incident"
	"github.com/hindcast/hindcast/analysis/price"
	"github.com/hindcast/hindcast/analysis/trace"
)

// Analysis is what a log shows.
type Analysis struct {
	Workloads map[string]*Workload `json:"workloads"`
	// Groups splits the workloads by the fields in By.
	By     []string `json:"by,omitempty"`
	Groups []Group  `json:"groups,omitempty"`
	// Total is over all workloads, which share their routes.
	Total *Measures `json:"total"`
	incident.Account
	drift.Result
	Coverage   trace.Coverage     `json:"coverage"`
	Prices     []price.RoutePrice `json:"prices"`
	FixedCosts []FixedCost        `json:"fixed_costs,omitempty"`
	// UnpricedRoutes lists the routes with attempts of unknown cost, which [KnownSpend] leaves out.
	UnpricedRoutes []string `json:"unpriced_routes"`
	// Omitted says what of the log could not be read, if that could move a figure.
	Omitted string `json:"omitted,omitempty"`
	// InferredPolicy is YAML. It is empty when the policy was given.
	InferredPolicy string `json:"inferred_policy,omitempty"`
	// TracedShare is the share of the requests in which incidents and trends were sought. It is under 1 for a very large log.
	TracedShare figure.Number `json:"traced_share"`

	Window     trace.Window `json:"-"`
	PolicyHash string       `json:"-"`
	Warnings   []string     `json:"-"`
	// IncidentsSought is false for a log with too little to fit, of which no incidents means that none is known.
	IncidentsSought bool `json:"-"`
	// Verdict is set by [Analysis.Hold].
	Verdict figure.Verdict `json:"-"`
}

// Workload is one workload's figures.
type Workload struct {
	*Measures
	// Verdict and Checks are set by [Analysis.Hold], if the workload has limits.
	Verdict figure.Verdict `json:"verdict,omitempty"`
	Checks  []figure.Held  `json:"checks,omitempty"`
	// Unlogged says what the gateway's caps did to its requests before the log saw them.
	Unlogged string `json:"unlogged,omitempty"`
	// Deadline is the contract's, or 0.
	Deadline time.Duration `json:"-"`
	Trend    Trend         `json:"-"`
}

// Group is the requests of one workload that agree in some fields. A request has its first attempt's values.
type Group struct {
	Workload string            `json:"workload"`
	Fields   map[string]string `json:"fields"`
	*Measures
}

// Analyze describes the log.
func (in *Inputs) Analyze() *Analysis {
	groups := in.Trace.Groups
	a := &Analysis{
		Workloads: map[string]*Workload{}, By: in.opts.By, Total: in.MeasureBy(func(int) string { return "" })[""],
		Account: incident.Explain(&in.Log, in.Model, in.CostUSD), FixedCosts: in.FixedCosts(), Coverage: in.Coverage, Omitted: in.Omitted, Window: in.Window, TracedShare: figure.Number(in.TracedShare),
	}
	for name, m := range in.MeasureWorkloads() {
		a.Workloads[name] = &Workload{Measures: m, Unlogged: in.Unlogged[name]}
	}
	for g, owner := range in.owners {
		if w := a.Workloads[groups[g].Workload]; w != nil && owner != nil {
			w.Deadline = owner.Contract.Deadline
		}
	}
	a.Result, a.IncidentsSought = in.drifts(a.Total.Routes), in.Model != nil && !in.Window.From.IsZero()
	trends := in.trends()
	for _, name := range slices.Sorted(maps.Keys(a.Workloads)) {
		a.Workloads[name].Trend = trends[name]
		if rise := trends[name].risingRejections(); rise != "" {
			a.Warnings = append(a.Warnings, fmt.Sprintf("in %q, %s", name, rise))
		}
	}
	if len(a.By) > 0 {
		a.Groups = in.measureGroups()
	}
	a.Prices = slices.DeleteFunc(slices.Clone(in.Prices), func(p price.RoutePrice) bool { return a.Total.Routes[p.Route] == nil })
	a.UnpricedRoutes = []string{}
	for _, name := range slices.Sorted(maps.Keys(a.Total.Routes)) {
		if a.Total.Routes[name].Unpriced > 0 {
			a.UnpricedRoutes = append(a.UnpricedRoutes, name)
		}
	}
	switch {
	case !in.Inferred:
		a.PolicyHash = in.Current.Hash()
	case len(in.Current.Workloads) > 0:
		a.InferredPolicy = string(in.Current.YAML())
	}
	return a
}

func (in *Inputs) measureGroups() []Group {
	named := map[string]Group{}
	measures := in.MeasureBy(func(i int) string {
		g, values := Group{Workload: in.Trace.Groups[i].Workload, Fields: map[string]string{}}, []string{in.Trace.Groups[i].Workload}
		for _, name := range in.opts.By {
			g.Fields[name] = in.Trace.Groups[i].Field(name)
			values = append(values, g.Fields[name])
		}
		key := strings.Join(values, "\x00")
		named[key] = g
		return key
	})
	var groups []Group
	for _, key := range slices.Sorted(maps.Keys(measures)) {
		groups = append(groups, Group{named[key].Workload, named[key].Fields, measures[key]})
	}
	return groups
}
