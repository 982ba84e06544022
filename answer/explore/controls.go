package explore

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/internal/yamlfile"
	"github.com/hindcast/hindcast/recommend"
	"github.com/hindcast/hindcast/sim/scenario"
)

// Control is one thing that can be chosen.
type Control struct {
	ID     string
	Values []string
	// Start indexes the value that it has until it is moved.
	Start int
	// Setting is nil unless it is one of the policy's.
	Setting *recommend.Setting
}

// The controls that are not settings.
const (
	Workload    = "workload"
	Traffic     = "traffic"
	FaultRoute  = "route"
	FaultKind   = "fault"
	FaultLength = "length"
	Goal        = "goal"
	MaxCost     = "max-cost"
)

var (
	multiples    = []float64{0.5, 0.75, 1, 1.25, 1.5, 2, 3, 5}
	faultKinds   = []scenario.Kind{scenario.Outage, scenario.Hang, scenario.Brownout, scenario.Slow, scenario.RateLimit}
	faultLengths = []time.Duration{time.Minute, 5 * time.Minute, 20 * time.Minute, time.Hour, 3 * time.Hour}
	// The first leaves it at recommend's default.
	costLimits = []string{"no real rise", "+5%", "+10%", "+25%", "+50%"}
)

func labels[T any](values []T, label func(T) string) (all []string) {
	for _, v := range values {
		all = append(all, label(v))
	}
	return all
}

// listControls returns those for the conditions and the search, and then one for each setting.
func (x *Explorer) listControls() []Control {
	e := x.setup.Experiment
	workloads := slices.Sorted(maps.Keys(e.Baseline))
	busiest := slices.MaxFunc(workloads, func(a, b string) int { return cmp.Compare(e.Baseline[a].Requests, e.Baseline[b].Requests) })
	routes, goals := []string{"none"}, []string{"p99", "cost", "failures"}
	for _, r := range e.Log.Current.Routes {
		routes = append(routes, r.Name)
	}
	if slices.ContainsFunc(workloads, func(name string) bool { return e.Baseline[name].TTFTP95.Known() }) {
		goals = append(goals, "ttft")
	}
	controls := []Control{
		{ID: Workload, Values: workloads, Start: slices.Index(workloads, busiest)},
		{ID: Traffic, Values: labels(multiples, func(m float64) string { return fmt.Sprint(m, "x") }), Start: slices.Index(multiples, 1)},
		{ID: FaultRoute, Values: routes},
		{ID: FaultKind, Values: labels(faultKinds, func(k scenario.Kind) string { return string(k) })},
		{ID: FaultLength, Values: labels(faultLengths, yamlfile.FormatDuration), Start: slices.Index(faultLengths, 20*time.Minute)},
		{ID: Goal, Values: goals},
		{ID: MaxCost, Values: costLimits},
	}
	for i := range x.settings.List {
		s := &x.settings.List[i]
		controls = append(controls, Control{ID: settingID(i), Values: s.Values, Start: s.Current, Setting: s})
	}
	return controls
}

func settingID(i int) string { return "s" + strconv.Itoa(i) }

// Position says where each control is: by its ID, the index of its value.
type Position map[string]int

// Position reads where the controls are from their indexes as text. One whose text is empty is at its start.
func (x *Explorer) Position(text func(id string) string) (Position, error) {
	p := Position{}
	for _, c := range x.Controls {
		at, err := strconv.Atoi(cmp.Or(text(c.ID), strconv.Itoa(c.Start)))
		if err != nil || at < 0 || at >= len(c.Values) {
			return nil, fmt.Errorf("%s=%s is not a place of that control, which has 0 to %d; the address may be for another log or policy", c.ID, text(c.ID), len(c.Values)-1)
		}
		p[c.ID] = at
	}
	return p, nil
}

// Value returns what a control shows in a position.
func (x *Explorer) Value(p Position, id string) string {
	return x.Controls[slices.IndexFunc(x.Controls, func(c Control) bool { return c.ID == id })].Values[p[id]]
}

func (x *Explorer) conditions(p Position) (c scenario.Conditions) {
	if c.Traffic = multiples[p[Traffic]]; p[FaultRoute] > 0 {
		c.Faults = []scenario.Fault{{Routes: []string{x.Value(p, FaultRoute)}, Kind: faultKinds[p[FaultKind]], For: faultLengths[p[FaultLength]]}}
	}
	return c
}

func (x *Explorer) question(p Position) (q recommend.Question, err error) {
	q.Setup = x.setup
	if err = q.Minimize.Set(x.Value(p, Goal)); err == nil && p[MaxCost] > 0 {
		q.Limits.All.Cost, err = figure.ParseLimit(figure.USD, x.Value(p, MaxCost))
	}
	return q, err
}
