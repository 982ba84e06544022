package spend

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"gonum.org/v1/gonum/floats"

	"github.com/hindcast/hindcast/analysis"
	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/routing"
	"github.com/hindcast/hindcast/sim/experiment"
	"github.com/hindcast/hindcast/sim/experiment/resample"
)

// Outlook is the spend to come, by calendar month or quarter.
type Outlook struct {
	Unit string `json:"unit"` // month or quarter
	// Growth is the change in traffic each month, as a share. It counts from GrowthFrom, the middle of the Days that set the level.
	Growth     figure.Number `json:"growth_per_month"`
	GrowthFrom time.Time     `json:"growth_from"`
	Days       int           `json:"whole_days"`
	Periods    []Coming      `json:"periods"`
	Total      Coming        `json:"total"`
	// By has the workloads and each field that names an owner, dearest first. A field with one value is left out.
	By map[string][]Team `json:"by"`
	// Step is nil unless some spend is forecast at a level that it has only lately had.
	Step *Step `json:"step"`
	// Limits says where spend stops following traffic, or where that is not known.
	Limits []string `json:"limits"`
}

// Coming is a period to come.
type Coming struct {
	Period
	// Traffic is its mean, as a multiple of the log's. Failing is the share of its requests that limits fail, besides today's.
	Traffic figure.Number `json:"traffic_multiple"`
	Failing figure.Number `json:"more_failing_share"`
	Case
}

// Case is what a period will cost. Expected is the mean, so it adds up over periods and teams.
// Bad is exceeded one time in ten, and does not add up. Both include Fixed.
type Case struct {
	Expected figure.Number `json:"expected_usd"`
	Bad      figure.Number `json:"bad_case_usd"`
	Fixed    figure.Number `json:"fixed_usd"`
}

// Team is the outlook for one value of a field. Its Periods are like the whole's.
type Team struct {
	Name    string `json:"name,omitempty"`
	Periods []Case `json:"periods"`
	Total   Case   `json:"total"`
}

// planner makes an outlook.
type planner struct {
	in       *analysis.Inputs
	past     *history
	growth   growth
	periods  []Period
	response response
	// patterns and fixedADay are by group.
	patterns  []pattern
	fixedADay []float64
	// one and all are the luck of a period, and of all of them together.
	one, all *luck
}

// lookAhead needs a log from which a month could be forecast.
func (r *Result) lookAhead(ctx context.Context, q Question, past *history) (o *Outlook, err error) {
	horizon := cmp.Or(q.Horizon, DefaultHorizon)
	_, end := past.covered.Ends()
	p := &planner{in: q.Inputs, past: past, growth: growth{q.Growth, past.middle()}, periods: horizon.after(end.UTC())}
	whole, everyone := across(p.periods), []int{}
	p.one, p.all = newLuck(past, q.Seed, whole.days()/len(p.periods)), newLuck(past, q.Seed, whole.days())
	for g := range past.habits {
		fixed := 0.0
		for _, c := range r.FixedCosts {
			fixed += figure.Or(q.Inputs.FixedUSD(c, g, math.MinInt64, routing.Never), 0) / past.observedDays()
		}
		everyone, p.patterns, p.fixedADay = append(everyone, g), append(p.patterns, past.patternOf(g)), append(p.fixedADay, fixed)
	}
	if r.NotReplayed == "" && q.Growth != 0 {
		// A bad period is mostly a busy one, so it meets the limits sooner.
		farthest := p.growth.at(whole.To)
		if q.Growth > 0 {
			farthest *= min(p.one.badCase(p.sum(everyone), months), 2)
		}
		if p.response, err = responseOf(ctx, q.Experiment, farthest); err != nil {
			return nil, err
		}
	}
	o = &Outlook{
		Unit: "month", Growth: figure.Number(q.Growth), GrowthFrom: p.growth.since.Truncate(time.Second), Days: len(past.recent()),
		By: map[string][]Team{}, Limits: p.limits(r), Step: past.stepOf(p.patterns),
	}
	if o.Step != nil {
		r.Month.dropTrend()
	}
	if horizon.Quarters {
		o.Unit = "quarter"
	}
	all := p.team("", everyone, months)
	for i, period := range p.periods {
		o.Periods = append(o.Periods, p.coming(period, all.Periods[i]))
	}
	o.Total = p.coming(whole, all.Total)
	for _, field := range r.Owners() {
		if o.By[field], err = p.teams(ctx, field, r.By[field]); err != nil {
			return nil, err
		}
	}
	return o, nil
}

func (p *planner) coming(period Period, c Case) Coming {
	var failing, requests figure.Number
	for _, traffic := range p.growth.days(period) {
		failing, requests = failing+figure.Number(traffic)*p.response.failing(traffic), requests+figure.Number(traffic)
	}
	if !c.Expected.Known() {
		failing = unknown
	}
	return Coming{period, figure.Number(p.growth.mean(period)), failing / requests, c}
}

// teams returns the outlook for each line of a field's split.
func (p *planner) teams(ctx context.Context, field string, lines []Line) ([]Team, error) {
	groups := map[string][]int{}
	for g, group := range p.in.Trace.Groups {
		name := group.Workload
		if field != byWorkload {
			name = group.Field(field)
		}
		groups[name] = append(groups[name], g)
	}
	teams, err := experiment.Each(ctx, len(lines), func(i int) (Team, error) {
		t := p.team(lines[i].Name, groups[lines[i].Name], drawsFor(len(lines)))
		if lines[i].Total == 0 && lines[i].Unpriced > 0 {
			t.Total.Expected, t.Total.Bad = unknown, unknown
			for i := range t.Periods {
				t.Periods[i].Expected, t.Periods[i].Bad = unknown, unknown
			}
		}
		return t, nil
	})
	slices.SortStableFunc(teams, func(a, b Team) int { return cmp.Compare(b.Total.Expected, a.Total.Expected) })
	return teams, err
}

func (p *planner) sum(groups []int) pattern {
	sum := p.past.noPattern()
	for _, g := range groups {
		sum.add(p.patterns[g])
	}
	return sum
}

func (p *planner) team(name string, groups []int, draws int) Team {
	// daily is, by workload, the mean spend of each kind of day, with incidents.
	daily, fixed := map[string][2]float64{}, 0.0
	for _, g := range groups {
		workload := p.in.Trace.Groups[g].Workload
		usd := daily[workload]
		floats.Add(usd[:], p.patterns[g].ordinary[:])
		floats.AddConst(floats.Sum(p.patterns[g].extras)/p.past.observedDays(), usd[:])
		daily[workload], fixed = usd, fixed+p.fixedADay[g]
	}
	t, pattern := Team{Name: name}, p.sum(groups)
	bad := p.one.badCase(pattern, draws)
	for _, period := range p.periods {
		t.Periods = append(t.Periods, p.caseOf(period, daily, fixed, bad))
	}
	if t.Total = t.Periods[0]; len(p.periods) > 1 {
		t.Total = p.caseOf(across(p.periods), daily, fixed, p.all.badCase(pattern, draws))
	}
	return t
}

// caseOf adds up a period's days. bad is its bad case as a multiple of what is expected, while spend follows traffic.
func (p *planner) caseOf(period Period, daily map[string][2]float64, fixedADay, bad float64) Case {
	fixed := figure.Number(fixedADay * float64(period.days()))
	if !p.response.reaches(p.growth.at(period.To)) {
		return Case{unknown, unknown, fixed}
	}
	var expected, dear float64
	workloads := sortedKeys(daily)
	for noon, traffic := range p.growth.days(period) {
		kind := kindOfDay(resample.DayFrom(routing.At(noon.Add(-day/2)), 0))
		for _, w := range workloads {
			usd, dearer := traffic*daily[w][kind], p.response.dearer(w, traffic)
			// A limit that saves money by failing requests is likely to be raised, so the bad case counts no such saving.
			expected, dear = expected+usd*dearer, dear+usd*bad*max(dearer, p.response.dearer(w, traffic*bad), 1)
		}
	}
	return Case{figure.Number(max(expected, 0)) + fixed, figure.Number(max(dear, 0)) + fixed, fixed}
}

// limits says from when spend no longer follows traffic, and what the forecast takes on trust.
func (p *planner) limits(r *Result) []string {
	said := []string{}
	say := func(format string, args ...any) { said = append(said, fmt.Sprintf(format, args...)) }
	if p.growth.perMonth == 0 {
		return said
	}
	if r.NotReplayed != "" && hasLimits(p.in.Current, nil) {
		say("Spend is taken to follow traffic. The policy's quotas and budgets could not be checked, because %s.", r.NotReplayed)
	}
	for _, period := range p.periods {
		traffic := p.growth.mean(period)
		if !p.response.reaches(p.growth.at(period.To)) {
			say("Spend from %s on, at %.3g times the log's traffic, is unknown. %s", period.Name, traffic, p.response.end)
			break
		}
		if limits := p.response.limits(traffic); limits != "" && len(said) == 0 {
			say("From about %s, at %.3g times the log's traffic, %s starts to matter. Expected spend is then from replays under today's limits, "+
				"in which a fallback without a known limit carries all the overflow.", period.Name, traffic, limits)
		}
	}
	return said
}
