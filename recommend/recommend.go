// Package recommend searches for a better policy and says why it is better.
//
// [Run] lists what may be tuned as a space of knobs with round values. It splits the
// workloads into parts that share no route, and takes each through four stages, each
// in histories of its own:
//
//  1. explore: guess and climb on three quarters of the log (explore.go, climb.go, plan.go);
//  2. refine and settle: fit the best to the limits on the whole log, with a margin (lesson.go, confirm.go);
//  3. refuse it if it does not hold up on the other quarter, and take back every change that
//     does not earn its place (prune.go);
//  4. confirm: predict it afresh. These are the figures that are reported.
//
// At no stage is a policy taken that gives up protection against a long fault (stress.go).
package recommend

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/gateway"
	"github.com/hindcast/hindcast/routing"
	"github.com/hindcast/hindcast/sim/experiment"
)

// Question asks for the best policy within some limits.
type Question struct {
	// Experiment is on the log as it was.
	Experiment *experiment.Experiment
	// Config is the file that the current policy was read from. It is nil when that was inferred.
	Config   *gateway.Config
	Minimize Measure
	Limits   figure.Limits
	// Effort scales how much is tried. 0 is 1.
	Effort float64
	// Progress, when set, is told how far the search is. Calls do not overlap.
	Progress func(done, total int)
}

// fewestAnswers is the least that a workload is tuned on. With fewer, its p99 is one or two requests.
const fewestAnswers = 200

// Run answers a question. The same question gives the same answer on any number of cores.
func Run(ctx context.Context, q Question) (_ *Result, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			stop, ours := cause.(abort)
			if !ours {
				panic(cause)
			}
			err = stop.error
		}
	}()
	e := q.Experiment
	s := &search{ctx: ctx, experiment: e, limits: q.Limits, baseline: e.Current, progress: q.Progress, incidents: e.Model.Incidents(), effort: cmp.Or(q.Effort, 1)}
	for i, route := range e.Model.Routes() {
		if route.Answers == 0 {
			s.unseen = append(s.unseen, i)
		}
	}
	a := &adviser{Question: q, search: s, current: e.Log.Current, scales: map[int]scale{}, result: &Result{
		Minimize: q.Minimize, LimitsMet: true, Changes: []Change{}, Workloads: map[string]*Outcome{},
		BaselineHash: e.Log.Current.Hash(), Seed: e.Runs.Seed, Replications: e.Runs.Histories,
	}}
	frozen, err := a.survey()
	if err != nil {
		return nil, err
	}
	a.space = newPolicySpace(a.current, a.scales, frozen)
	if q.Config == nil {
		a.result.Inferred = string(a.current.YAML())
	} else if a.result.Gateway = q.Config.Gateway; a.result.Gateway != "" {
		a.space = newGatewaySpace(q.Config, a.current, a.scales, frozen)
	}
	a.result.TooLittleEvidence = len(a.scales) == 0

	a.tuneParts(budgetFor(len(e.Model.Traffic().Arrivals)) * s.effort)
	a.warn("the changes also act on workloads that have no requests here, so nothing is predicted for them", a.unheard())
	a.warn("left outside the bounds under tune, since no value within them is shown to do as well", a.strays())
	if err = a.writeFiles(); err == nil {
		a.result.Timeline, err = e.Timeline(e.Deploy(a.result.Policy))
	}
	return a.result, err
}

// budgetFor returns the work that exploring may take, in ordinary requests replayed: some
// 1,000 replays of 100,000 requests. A larger log gets no more, since it is explored on a sample.
func budgetFor(requests int) float64 {
	const usual, usualRequests = 2.5e8, 100_000
	return usual * min(max(math.Sqrt(float64(requests)/usualRequests), 0.4), 1)
}

// adviser puts the answers for the parts together.
type adviser struct {
	Question
	*search
	// current is the policy that wrote the log, with its prices settled.
	current *routing.Policy
	space   *space
	hours   float64 // that the log covers
	// workloads are those whose limits are checked. busy lists every workload that has requests, by its index in the deployed policy.
	workloads []workload
	busy      []int
	scales    map[int]scale // of the workloads that can be tuned, by their index in the policy
	// chosen and others hold the points found so far, each the current policy in the parts still to come.
	chosen point
	others [measures]point
	// fullEngine is the recommended policy with what a gateway cannot express, or nil.
	fullEngine *routing.Policy
	result     *Result
}

// survey sizes the search by the current policy's figures. It returns the workloads that must be left as they are.
func (a *adviser) survey() (frozen map[int]bool, err error) {
	e := a.experiment
	a.hours, frozen = e.Model.Traffic().Covered().Duration().Hours(), map[int]bool{}
	var small, unpriced []string
	for tally, name := range e.Replayer.Workloads() {
		f, index := e.Baseline[name], a.baseline.WorkloadIndex(name)
		if f == nil || index < 0 {
			continue
		}
		if a.busy = append(a.busy, index); index >= len(a.current.Workloads) {
			continue // the policy does not describe it
		}
		w := workload{name: name, index: index, tally: tally, requests: f.Requests, forecast: f, priced: f.CostPerAccepted.Known()}
		if frozen[index] = len(e.Checks[name].Mismatches) > 0; frozen[index] {
			a.result.Workloads[name] = &Outcome{Outcome: *e.Outcome(name, a.baseline, f), Priced: w.priced}
			continue
		}
		if a.Config != nil && a.Config.Gateway != "" {
			w.thrift = thriftOf(&a.current.Workloads[w.index], a.incidents)
		}
		w.mayReorder = a.current.Workloads[w.index].Tune.Allows(routing.AllowReorder)
		for m := range measures {
			w.now[m] = m.shown(f.At(w.figure(m)).Value)
		}
		answers := f.Requests * f.AcceptedRate.Value
		switch {
		case answers < fewestAnswers:
			small = append(small, w.name)
		case !experiment.Unsupported(e.Model, f):
			w.tuned, a.scales[w.index] = true, scaleOf(f, a.current.Workloads[w.index].Contract, a.hours)
		}
		if !w.priced && answers > 0 {
			if a.Limits.Cost.Absolute() {
				return nil, fmt.Errorf("--max-cost %s: workload %q has no known cost; give its routes prices, or use a change such as +10%%, which then bounds attempts per request", a.Limits.Cost, w.name)
			}
			unpriced = append(unpriced, w.name)
		}
		a.workloads = append(a.workloads, w)
	}
	a.warn("not tuned, since a p99 needs at least "+strconv.Itoa(fewestAnswers)+" accepted answers", small)
	a.warn("attempts per request stand in for cost, which is unknown", unpriced)
	if len(a.workloads)+len(a.result.Workloads) == 0 {
		return nil, fmt.Errorf("%s: none of its workloads matches a request in the log", cmp.Or(a.current.File, "policy"))
	}
	return frozen, nil
}

// warn says something of some workloads or settings, if there are any.
func (a *adviser) warn(text string, names []string) {
	if len(names) > 0 {
		a.result.Warnings = append(a.result.Warnings, text+": "+strings.Join(names, ", "))
	}
}

// strays returns the settings that stay outside their bounds.
func (a *adviser) strays() (names []string) {
	for i, k := range a.space.knobs {
		if k.outOfBounds && int(a.chosen[i]) == k.current && a.space.matters(a.chosen, i) {
			names = append(names, k.name)
		}
	}
	return names
}

// unheard returns the workloads that a change acts on although the log has none of their requests.
func (a *adviser) unheard() (names []string) {
	for i, k := range a.space.knobs {
		for _, w := range k.workloads {
			if name := a.current.Workloads[w].Name; int(a.chosen[i]) != k.current && a.result.Workloads[name] == nil && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names
}

func scaleOf(f *experiment.Forecast, contract routing.Contract, hours float64) scale {
	at := func(q float64) float64 { return max(f.AcceptedLatency.Quantile(q), 1) / 1000 }
	s := scale{
		p50: at(0.5), p90: at(0.9), p99: at(0.99), p999: at(0.999), firstP50: f.TTFTP50.Value / 1000, firstP99: f.TTFTP99.Value / 1000,
		deadline: off, hourlyUSD: figure.Ratio(f.TotalCost.Value, hours),
	}
	if contract.Deadline > 0 {
		s.deadline = (contract.Deadline - contract.Reserve).Seconds()
	}
	return s
}

// tuneParts tunes each part in turn, with a share of the budget that grows with its traffic.
func (a *adviser) tuneParts(budget float64) {
	// What follows exploring takes about as much again.
	a.expected = 2.5 * budget
	a.chosen = a.space.origin()
	for m := range measures {
		a.others[m] = a.chosen
	}
	traffic := a.experiment.Model.Traffic()
	for _, part := range parts(a.baseline, a.space, a.busy) {
		workloads := slices.DeleteFunc(slices.Clone(a.workloads), func(w workload) bool { return !slices.Contains(part, w.index) })
		if len(workloads) == 0 {
			continue
		}
		inPart := make([]bool, len(traffic.Groups))
		for i, g := range traffic.Groups {
			inPart[i] = slices.Contains(part, a.baseline.WorkloadIndex(g.Workload))
		}
		source := experiment.Subset(a.experiment.Model, func(i int) bool { return inPart[traffic.Arrivals[i].Group] })
		share := float64(len(source.Traffic().Arrivals)) / float64(len(traffic.Arrivals))
		a.tunePart(source, workloads, budget*(share+math.Sqrt(share))/2)
	}
}
