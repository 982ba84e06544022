package recommend

import (
	"slices"
	"sort"
	"time"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/routing"
	"github.com/hindcast/hindcast/sim"
	"github.com/hindcast/hindcast/sim/experiment"
	"github.com/hindcast/hindcast/sim/scenario"
)

// ordeal is one fault on one route, which the log may never have seen.
type ordeal struct {
	*trial
	route string
	kind  scenario.Kind
}

var faults = []scenario.Kind{scenario.Outage, scenario.Hang, scenario.Brownout}

// longFault is how long the faults are taken to last. Only a stretch of each is
// replayed, with the fallback budgets cut to that stretch's share.
const longFault = 3 * time.Hour

// newOrdeals lays an outage, a hang and a brownout of each route over the busiest healthy stretch of the log.
func (t *tuner) newOrdeals(source model.Source) (ordeals []ordeal) {
	const usual, fewest, most = 20 * time.Minute, 1000, 10_000
	arrivals := source.Traffic().Arrivals
	indexAt := func(i int, after time.Duration) int {
		return sort.Search(len(arrivals), func(j int) bool { return arrivals[j].At >= arrivals[i].At.Add(after) })
	}
	from := indexAt(0, scenario.Busiest(arrivals, usual).Sub(arrivals[0].At))
	size := min(max(indexAt(from, usual)-from, fewest*min(len(t.workloads), 3)), most, len(arrivals))
	from = min(from, len(arrivals)-size)
	// An ordeal is one fault at a time, so the log's own incidents are left out where the stretch has any.
	within := func(i int) bool { return from <= i && i < from+size }
	stretch := experiment.Subset(source, func(i int) bool { return within(i) && !t.duringIncident(arrivals[i].At) })
	if len(stretch.Traffic().Arrivals) <= size/4 {
		stretch = experiment.Subset(source, within)
	}
	length := arrivals[from+size-1].At.Sub(arrivals[from].At) + time.Second

	var routes []string
	for _, w := range t.workloads {
		routes = append(routes, routesOf(&t.baseline.Workloads[w.index])...)
	}
	for _, route := range slices.Compact(slices.Sorted(slices.Values(routes))) {
		for _, kind := range faults {
			struck, err := scenario.Apply(stretch, scenario.Fault{Routes: []string{route}, Kind: kind, For: length + time.Hour, At: "0s"})
			must(err)
			ordeals = append(ordeals, ordeal{route: route, kind: kind, trial: (&trial{
				tuner: t, replayer: sim.NewReplayer(struck), runs: t.runs(stressRound, 1, nil), figures: figuresUnderStress,
				hourly: min(length.Hours(), 1), daily: min(length.Hours()/longFault.Hours(), 1),
			}).open()})
		}
	}
	return ordeals
}

func (s *search) duringIncident(at routing.Time) bool {
	const margin = 10 * time.Second
	return slices.ContainsFunc(s.incidents, func(in model.Incident) bool { return in.From.Sub(at) < margin && at.Sub(in.To) < margin })
}

// figuresUnderStress counts the time that failures take too, since those may be most of the requests.
func figuresUnderStress(_ *workload, t *sim.Tally) standing {
	return standing{requests: t.Requests, value: [measures]float64{
		P99:      t.Value(figure.LatencyP95),
		Failures: 1 - t.Value(figure.AcceptedRate),
	}}
}

// protects reports whether a point comes through every ordeal about as well as the current policy.
func (t *tuner) protects(p point) bool { return t.protectsIn(shared, p) }

// protectsIn is protects for one workload, or for all.
func (t *tuner) protectsIn(owner int, p point) bool {
	for i, o := range t.ordeals {
		if !o.passes(owner, p) {
			// What stopped one candidate is the likeliest to stop the next.
			t.ordeals[0], t.ordeals[i] = o, t.ordeals[0]
			return false
		}
	}
	return true
}

func (o ordeal) passes(owner int, p point) bool {
	// A policy may lose this share of the requests more, or be this much slower, and a few requests are luck.
	const moreFailures, slower, luck = 0.02, 1.5, 3
	r := o.at(p)
	for w, s := range r {
		if owner != shared && owner != w {
			continue
		}
		was := o.current[w].value
		if s.value[Failures] > was[Failures]+moreFailures+luck/s.requests {
			return false
		}
		// Answers may take longer than the failures that they replace.
		if s.value[Failures] > was[Failures]-moreFailures && s.value[P99] > slower*max(was[P99], o.workloads[w].now[P99]) {
			return false
		}
	}
	return r != nil
}
