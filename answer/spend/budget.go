package spend

import (
	"math"
	"slices"
	"time"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/routing"
	"github.com/hindcast/hindcast/sim"
	"github.com/hindcast/hindcast/sim/experiment"
)

// Budget says how one of a workload's fallback budgets holds up.
type Budget struct {
	Workload string        `json:"workload"`
	Period   string        `json:"period"` // hourly or daily
	LimitUSD figure.Number `json:"limit_usd"`
	// PeakUSD is the most that one period of the log's traffic spends of it.
	PeakUSD figure.Number `json:"peak_usd"`
	// RanOut holds the moment at which it ran out, for each period in which it did. Failed counts the requests that this failed.
	RanOut []time.Time   `json:"ran_out_at"`
	Failed figure.Number `json:"failed_requests"`
	// Outages covers the routes that the workload starts on.
	Outages []BudgetInOutage `json:"in_an_outage"`
}

// BudgetInOutage says how long a budget lasts once a route is down.
type BudgetInOutage struct {
	Route string `json:"route"`
	// LastsMS is unknown when the budget outlasts its own period. Past the replayed time it is projected from the rate of spend.
	LastsMS figure.Number `json:"lasts_ms"`
	// FailedPerHour is how many requests fail for lack of it in each hour after that.
	FailedPerHour figure.Number `json:"failed_requests_per_hour"`
}

var periods = [...]struct {
	name   string
	length time.Duration
	reason routing.Reason
	limit  func(*routing.Workload) *float64
}{
	{"hourly", time.Hour, routing.OverHourlyBudget, func(w *routing.Workload) *float64 { return w.Fallback.HourlyBudgetUSD }},
	{"daily", day, routing.OverDailyBudget, func(w *routing.Workload) *float64 { return w.Fallback.DailyBudgetUSD }},
}

func hasBudget(p *routing.Policy) bool {
	return slices.ContainsFunc(p.Workloads, func(w routing.Workload) bool { return w.Fallback.Budgeted() })
}

// strain is what a replay asked of one workload's budgets.
type strain struct {
	// usd and rescued are the spend on later steps and the requests that they answered, in the time watched.
	usd, rescued float64
	byPeriod     [len(periods)]struct {
		// spent is by the start of the period, and includes the time before the watch.
		spent  map[routing.Time]float64
		ranOut []time.Time
		failed float64
	}
}

// watch follows the budgets through a replay.
type watch struct {
	traffic  *model.Traffic
	from, to routing.Time
	owners   []int // by group, its workload in the policy
	strain   []strain
	// refused holds the running requests that a budget turned away, with the index of its period.
	refused map[int]int
}

func newWatch(p *routing.Policy, traffic *model.Traffic, from, to routing.Time) *watch {
	w := &watch{traffic: traffic, from: from, to: to, strain: make([]strain, len(p.Workloads)), refused: map[int]int{}}
	for _, g := range traffic.Groups {
		w.owners = append(w.owners, p.MatchWorkload(g.Field))
	}
	for i := range w.strain {
		for j := range periods {
			w.strain[i].byPeriod[j].spent = map[routing.Time]float64{}
		}
	}
	return w
}

func (w *watch) hooks() *sim.Hooks {
	return &sim.Hooks{Attempt: w.attempt, Request: w.request, PassedOver: w.passedOver}
}

func (w *watch) strainOf(request int) *strain {
	return &w.strain[w.owners[w.traffic.Arrivals[request].Group]]
}

func (w *watch) covers(at routing.Time) bool { return w.from <= at && at < w.to }

func (w *watch) attempt(e *sim.AttemptEvent) {
	if e.Step == 0 {
		return
	}
	s := w.strainOf(e.Call.Request)
	for i, period := range periods {
		s.byPeriod[i].spent[e.Start-e.Start%routing.Time(period.length)] += e.CostUSD
	}
	if w.covers(e.Start) {
		if s.usd += e.CostUSD; e.Class == routing.Accepted {
			s.rescued++
		}
	}
}

func (w *watch) request(e *sim.RequestEvent) {
	if period, ok := w.refused[e.Request]; ok {
		if delete(w.refused, e.Request); e.Outcome != routing.Accepted {
			w.strainOf(e.Request).byPeriod[period].failed++
		}
	}
}

func (w *watch) passedOver(e *sim.PassEvent) {
	r, now := e.Request, e.At
	for i, period := range periods {
		if e.Why != period.reason || !w.covers(now) {
			continue
		}
		w.refused[r.ID] = i
		times := &w.strain[r.Workload].byPeriod[i].ranOut
		if n := len(*times); n == 0 || (*times)[n-1].Before(now.UTC().Truncate(period.length)) {
			*times = append(*times, now.UTC())
		}
	}
}

// budgets replays the traffic once to see when each budget runs out, and adds what the outages showed.
func budgets(e *experiment.Experiment, outages []Outage) ([]Budget, error) {
	p, list := e.Current, []Budget{}
	if !hasBudget(p) {
		return list, nil
	}
	watch := newWatch(p, e.Replayer.Traffic(), math.MinInt64, routing.Never)
	if _, err := e.Replayer.Run(p, sim.RunOptions{Seed: e.Runs.Seed, Hooks: watch.hooks()}); err != nil {
		return nil, err
	}
	for i := range p.Workloads {
		w := &p.Workloads[i]
		for j, period := range periods {
			if period.limit(w) == nil || !slices.Contains(watch.owners, i) {
				continue
			}
			seen := &watch.strain[i].byPeriod[j]
			b := Budget{
				Workload: w.Name, Period: period.name, LimitUSD: figure.Number(*period.limit(w)),
				RanOut: append([]time.Time{}, seen.ranOut...), Failed: figure.Number(seen.failed), Outages: []BudgetInOutage{},
			}
			for _, usd := range seen.spent {
				b.PeakUSD = max(b.PeakUSD, figure.Number(usd))
			}
			for _, o := range outages {
				if slices.ContainsFunc(w.Chain[0].Members(), func(m routing.Member) bool { return m.Route == o.Route }) {
					b.Outages = append(b.Outages, o.drain(&o.strain[i], j, float64(b.LimitUSD)))
				}
			}
			list = append(list, b)
		}
	}
	return list, nil
}

// drain says how long the outage takes to use up the budget of one of the periods.
func (o *Outage) drain(s *strain, period int, limit float64) BudgetInOutage {
	seen, length, needy := &s.byPeriod[period], periods[period].length, s.rescued
	for _, other := range s.byPeriod {
		needy += other.failed
	}
	b := BudgetInOutage{Route: o.Route, FailedPerHour: figure.Number(needy / o.hours)}
	if len(seen.ranOut) > 0 {
		b.LastsMS = figure.Number(model.Milliseconds(seen.ranOut[0].Sub(o.From)))
		if length == time.Hour { // each hour has a fresh budget
			b.FailedPerHour = figure.Number(seen.failed / o.hours)
		}
		return b
	}
	left := max(limit-seen.spent[routing.At(o.From.Truncate(length))], 0)
	hours := o.hours * (1 + left/s.usd)
	if b.LastsMS = figure.Number(hours * model.Milliseconds(time.Hour)); !(hours < length.Hours()) {
		b.LastsMS, b.FailedPerHour = figure.Number(math.NaN()), 0
	}
	return b
}
