package spend

import (
	"math"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hindcast/hindcast/analysis"
	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/internal/testbed/logged"
	"github.com/hindcast/hindcast/internal/testbed/world"
	"github.com/hindcast/hindcast/internal/testkit"
	"github.com/hindcast/hindcast/routing"
	"github.com/hindcast/hindcast/sim/experiment"
)

func outlookOf(t *testing.T, in *analysis.Inputs, h Horizon, perMonth float64) *Outlook {
	q := Question{Inputs: in, Experiment: logged.Start(t, in, experiment.Setup{Effort: experiment.Rough}), Seed: 1, Horizon: h, Growth: perMonth}
	return testkit.Must(Run(t.Context(), q)).Outlook
}

// hourly has a request of chat and one of jobs in each hour of so many days.
func hourly(days int, usd func(day int, workload string) float64) []row {
	return answers(48*days+1, func(i int, r *row) {
		r.after, r.workload = time.Duration(i)*30*time.Minute, []string{"chat", "jobs"}[i%2]
		r.usd = usd(i/48, r.workload)
	})
}

func TestPeriodsAreThoseOfTheCalendar(t *testing.T) {
	for _, c := range []struct{ end, horizon, want string }{
		{"2026-03-15 12:00:00", "2m", "Apr 2026 to May 2026"},
		{"2026-03-31 23:59:00", "1 month", "Apr 2026"},
		{"2026-04-01 00:00:03", "1M", "Apr 2026"},
		{"2026-01-31 12:00:00", "1y", "Feb 2026 to Jan 2027"},
		{"2026-11-05 12:00:00", "4q", "Q1 2027 to Q4 2027"},
	} {
		if got := across(testkit.Must(ParseHorizon(c.horizon)).after(testkit.Must(time.Parse(time.DateTime, c.end)))).Name; got != c.want {
			t.Errorf("%s after %s is %s", c.horizon, c.end, got)
		}
	}
	for _, text := range []string{"6", "0m", "25m", "9q", "-1m", "6 weeks"} {
		if _, err := ParseHorizon(text); err == nil {
			t.Errorf("--forecast takes %q", text)
		}
	}
	for _, text := range []string{"10", "0.1", "nan%", "-100%", "2x"} {
		if _, err := ParseGrowth(text); err == nil {
			t.Errorf("--growth takes %q", text)
		}
	}
}

func TestMonthsWorkedByHand(t *testing.T) {
	// A weekday costs $48, a day of the weekend $4.80, and the monthly price $10 a day.
	p := chainOf("{route: main}")
	p.Routes[1].Price = routing.Price{Monthly: new(300.0)}
	in := inputsOf(t, hourly(14, func(d int, _ string) float64 { return []float64{1, 0.1}[d%7/5] }), analysis.Options{Current: p})
	level := outlookOf(t, in, Horizon{Periods: 2}, 0)
	testkit.Near(t, "April", level.Periods[0].Expected, 22*48+8*4.8+300, 1e-6)
	testkit.Near(t, "May", level.Periods[1].Expected, 21*48+10*4.8+310, 1e-6)
	testkit.Near(t, "the bad case of days that never differ", level.Total.Bad, float64(level.Total.Expected), 1e-6)

	// The middle of April is 38 days after that of the log.
	grown, april := outlookOf(t, in, Horizon{Periods: 13}, 0.1), math.Pow(1.1, 38/meanMonthDays)
	testkit.Near(t, "April's traffic", grown.Periods[0].Traffic, april, 1e-3)
	testkit.Near(t, "April with growth", grown.Periods[0].Expected, april*(22*48+8*4.8)+300, 2e-3)
	testkit.Near(t, "a year's growth", grown.Periods[12].Traffic/grown.Periods[0].Traffic, math.Pow(1.1, 12), 1e-3)
	testkit.Near(t, "the fixed cost a year on", grown.Periods[12].Fixed, 300, 1e-6)
}

func TestExpectedAddsUpAndBadCasesDoNot(t *testing.T) {
	random, usd := rand.New(rand.NewPCG(1, 1)), [22][2]float64{}
	for d := range usd {
		usd[d] = [2]float64{0.5 + random.Float64(), 0.5 + random.Float64()}
	}
	rows := hourly(21, func(d int, workload string) float64 { return usd[d][strings.Count(workload, "j")] })
	o := outlookOf(t, inputsOf(t, rows, analysis.Options{Current: chainOf("{route: main}")}), Horizon{Periods: 2, Quarters: true}, 0.05)
	for what, parts := range map[string][2]Case{
		"teams":    {o.By[byWorkload][0].Total, o.By[byWorkload][1].Total},
		"quarters": {o.Periods[0].Case, o.Periods[1].Case},
	} {
		testkit.Near(t, what, parts[0].Expected+parts[1].Expected, float64(o.Total.Expected), 1e-9)
		if sum := parts[0].Bad + parts[1].Bad; o.Total.Bad <= o.Total.Expected || sum <= o.Total.Bad {
			t.Errorf("the bad cases of the %s come to %v, and the whole is %+v", what, sum, o.Total.Case)
		}
	}
}

func TestTheLevelIsThatOfTheLastFourWeeks(t *testing.T) {
	rows := hourly(56, func(d int, _ string) float64 { return []float64{1, 3, 3}[d/28] })
	o := outlookOf(t, inputsOf(t, rows, analysis.Options{Current: chainOf("{route: main}")}), Horizon{Periods: 1}, 0)
	testkit.Near(t, "May", o.Total.Expected, 31*48*3, 1e-6)
}

func TestGrowthMeetsABudget(t *testing.T) {
	// An hour costs $3.60 on main and $1.80 on backup, where the budget stops it at $2.50.
	p := steadyPolicy("hourly_budget_usd: 2.5")
	in := logged.File(t, filepath.Join(steadyLog(t), world.LogFile), analysis.Options{Current: p})
	o := outlookOf(t, in, Horizon{Periods: 6}, 0.25)
	last, hours := o.Periods[5], 24*figure.Number(o.Periods[5].days())
	testkit.Near(t, "the last month", last.Expected, float64(hours*(3.6*last.Traffic+2.5)), 0.03)
	if last.Bad < hours*5.4*last.Traffic || last.Failing < 0.02 || len(o.Limits) != 1 || !strings.Contains(o.Limits[0], "fallback budget") {
		t.Errorf("got %+v, %q", last, o.Limits)
	}
}

func TestNothingIsForecastPastTheLastReplay(t *testing.T) {
	r := response{levels: []level{{}, {dearer: map[string]float64{"chat": 1.5}}}, step: math.Log(2), end: "Nothing shows it."}
	p := planner{response: r, growth: growth{0.25, monday}, periods: Horizon{Periods: 3}.after(monday.Add(5 * day))}
	daily := map[string][2]float64{"chat": {1, 1}}
	april, june := p.caseOf(p.periods[0], daily, 1, 1), p.caseOf(p.periods[2], daily, 1, 1)
	traffic := p.growth.mean(p.periods[0])
	testkit.Near(t, "April", april.Expected, 30*traffic*(1+0.5*math.Log2(traffic))+30, 0.01)
	if said := strings.Join(p.limits(&Result{}), " "); june.Expected.Known() || june.Bad.Known() || !strings.Contains(said, "from Jun 2026 on") {
		t.Errorf("June is %+v, and it says %q", june, said)
	}
}

func TestATeamThatJoinedOrLeftIsForecastAtItsNewLevel(t *testing.T) {
	steady := func(int) float64 { return 1 }
	for name, c := range map[string]struct {
		jobs    func(day int) float64
		daily   float64
		stepped bool
	}{
		"joined":  {func(d int) float64 { return float64(d / 21 * 2) }, 24 + 48, true},
		"left":    {func(d int) float64 { return float64(1 - d/21) }, 24, true},
		"steady":  {steady, 48, false},
		"growing": {func(d int) float64 { return 1 + float64(d)/27 }, 24 + 36, false},
	} {
		log := hourly(28, func(d int, workload string) float64 {
			return map[string]func(int) float64{"chat": steady, "jobs": c.jobs}[workload](d)
		})
		o := outlookOf(t, inputsOf(t, log, analysis.Options{}), Horizon{Periods: 1}, 0)
		testkit.Near(t, name, o.Periods[0].Expected, 30*c.daily, 0.01)
		if (o.Step != nil) != c.stepped {
			t.Errorf("%s has the step %v", name, o.Step)
		}
	}
}
