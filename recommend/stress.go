package recommend

import (
	"cmp"
	"math"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/routing"
	"github.com/hindcast/hindcast/sim"
	"github.com/hindcast/hindcast/sim/experiment"
	"github.com/hindcast/hindcast/sim/scenario"
)

// fault is a long fault on some routes, which the log may never have seen.
type fault struct {
	*evidence
	routes   []string
	kind     scenario.Kind
	replayer *sim.Replayer
	// hours is the length of the stretch that is replayed.
	hours float64
	now   []strain
}

// strain is what a workload gets during a fault. Its p95 counts failures too, since those may be most of the requests.
type strain struct{ requests, accepted, p95 float64 }

var faultKinds = []scenario.Kind{scenario.Outage, scenario.Hang, scenario.Brownout}

// newFaults lays an outage, a hang and a brownout of each step over the busiest healthy stretch of the log.
func (v *evidence) newFaults() (faults []*fault) {
	const usual, fewest, most, each = 20 * time.Minute, 1000, 3000, 50
	source, arrivals, incidents := experiment.Unweighted(v.Model), v.Model.Traffic().Arrivals, v.Model.Incidents()
	indexAt := func(at routing.Time) int {
		return sort.Search(len(arrivals), func(i int) bool { return arrivals[i].At >= at })
	}
	start := scenario.Busiest(arrivals, usual)
	from := indexAt(start)
	size := min(max(min(max(indexAt(start.Add(usual))-from, fewest*len(v.workloads)), most), each*len(v.workloads)), len(arrivals))
	from = min(from, len(arrivals)-size)
	// One fault comes at a time, so the log's own incidents are left out where the stretch has any.
	within := func(i int) bool { return from <= i && i < from+size }
	stretch := experiment.Subset(source, func(i int) bool { return within(i) && !duringIncident(incidents, arrivals[i].At) })
	if len(stretch.Traffic().Arrivals) <= size/4 {
		stretch = experiment.Subset(source, within)
	}
	length := arrivals[from+size-1].At.Sub(arrivals[from].At) + time.Second
	for _, routes := range v.targets() {
		for _, kind := range faultKinds {
			struck, err := scenario.Apply(stretch, scenario.Fault{Routes: routes, Kind: kind, For: length + time.Hour, At: "0s"})
			if v.failed(err) {
				return nil
			}
			f := &fault{evidence: v, routes: routes, kind: kind, replayer: sim.NewReplayer(struck), hours: length.Hours()}
			if f.now, err = f.replay(v.Current); v.failed(err) {
				return nil
			}
			faults = append(faults, f)
		}
	}
	return faults
}

func duringIncident(incidents []model.Incident, at routing.Time) bool {
	const margin = 10 * time.Second
	return slices.ContainsFunc(incidents, func(in model.Incident) bool { return in.From.Sub(at) < margin && at.Sub(in.To) < margin })
}

// targets returns the sets of routes to strike: each step, and each group's heaviest member.
// Past the first few, those that no workload has both of are struck together, so that many routes take no more replays than few.
func (v *evidence) targets() (sets [][]string) {
	const apart = 4
	var units [][]string
	users, known := map[string][]int{}, map[string]bool{}
	for i, w := range v.workloads {
		for _, step := range v.Current.Workloads[w.index].Chain {
			var all []string
			for _, m := range step.Members() {
				all, users[m.Route] = append(all, m.Route), append(users[m.Route], i)
			}
			heaviest := slices.MaxFunc(step.Members(), func(a, b routing.Member) int { return cmp.Compare(a.Weight, b.Weight) })
			for _, unit := range [][]string{all, {heaviest.Route}} {
				if key := strings.Join(unit, "\x00"); !known[key] {
					units, known[key] = append(units, unit), true
				}
			}
		}
	}
	var struck [][]bool // by set, then workload
	for _, unit := range units {
		var touched []int
		for _, route := range unit {
			touched = append(touched, users[route]...)
		}
		i := slices.IndexFunc(struck, func(hit []bool) bool { return !slices.ContainsFunc(touched, func(w int) bool { return hit[w] }) })
		if i < 0 || len(sets) < apart {
			i, sets, struck = len(sets), append(sets, nil), append(struck, make([]bool, len(v.workloads)))
		}
		sets[i] = append(sets[i], unit...)
		for _, w := range touched {
			struck[i][w] = true
		}
	}
	return sets
}

// replay cuts the fallback budgets to the stretch's share of a fault of some hours.
func (f *fault) replay(p *routing.Policy) (strains []strain, err error) {
	const hours = 3
	tallies, err := f.replayer.Run(withBudgets(p, min(f.hours, 1), min(f.hours/hours, 1)), experiment.Runs{Seed: f.seed, Round: stressRound}.History(0))
	for i := 0; err == nil && i < len(f.workloads); i++ {
		t := &tallies[f.workloads[i].tally]
		strains = append(strains, strain{t.Requests, t.Value(figure.AcceptedRate), t.Value(figure.LatencyP95)})
	}
	return strains, err
}

// harms marks the workloads that come through the fault clearly worse than under the current policy.
func (f *fault) harms(p *routing.Policy) (harmed []bool, err error) {
	// A policy may lose this share of the requests more, or be this much slower, and a few requests are luck.
	const moreFailures, slower, luck = 0.02, 1.5, 3
	strains, err := f.replay(p)
	for w, s := range strains {
		lost := f.now[w].accepted - s.accepted
		// Answers may take longer than the failures that they replace.
		slow := lost > -moreFailures && s.p95 > slower*max(f.now[w].p95, f.workloads[w].baseline.AcceptedP99.Value)
		harmed = append(harmed, slow || lost > moreFailures+luck/s.requests)
	}
	return harmed, err
}

// stressChecks returns, by workload, the accepted rate in each fault on its routes.
func (s *search) stressChecks(c candidate) [][]StressCheck {
	checks, p := make([][]StressCheck, len(s.workloads)), s.deployed(c)
	for _, f := range s.safety.faults {
		strains, err := f.replay(p)
		s.failed(err)
		for w, strain := range strains {
			own := slices.DeleteFunc(routesOf(&p.Workloads[s.workloads[w].index]), func(route string) bool { return !slices.Contains(f.routes, route) })
			if len(own) > 0 && !math.IsNaN(strain.accepted) {
				checks[w] = append(checks[w], StressCheck{strings.Join(own, "+"), f.kind, figure.Number(f.now[w].accepted), figure.Number(strain.accepted)})
			}
		}
	}
	return checks
}
