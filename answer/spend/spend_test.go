package spend

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/hindcast/hindcast/analysis"
	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/internal/testbed/logged"
	"github.com/hindcast/hindcast/internal/testbed/world"
	"github.com/hindcast/hindcast/internal/testkit"
	"github.com/hindcast/hindcast/routing"
	"github.com/hindcast/hindcast/sim"
	"github.com/hindcast/hindcast/sim/experiment"
	"github.com/hindcast/hindcast/sim/scenario"
)

// answer does what the command does with the log in a folder.
func answer(t *testing.T, dir string, p *routing.Policy, c scenario.Conditions) *Result {
	t.Helper()
	by := []string{"organization", "workspace"}
	in := logged.File(t, filepath.Join(dir, world.LogFile), analysis.Options{Current: p, By: by})
	return testkit.Must(Run(t.Context(), Question{Inputs: in, By: by, Experiment: logged.Start(t, in, experiment.Setup{Conditions: c}), Seed: 1}))
}

func saved(t *testing.T, w *world.World, arms ...world.Arm) string {
	t.Helper()
	dir := t.TempDir()
	if err := w.Save(dir, arms...); err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestPartsAddUpToTheTotal(t *testing.T) {
	w := testkit.Must(world.New(world.Demo, world.Options{Seed: 1, Requests: 6000}))
	dir, fault := saved(t, w), []scenario.Fault{{Routes: []string{"main"}, Kind: scenario.Hang, For: time.Hour}}
	var results []*Result
	for _, c := range []scenario.Conditions{{}, {Traffic: 2}, {Traffic: 2, Faults: fault}} {
		r, total := answer(t, dir, w.Logged, c), 0.0
		for _, workload := range r.Workloads {
			total += workload.TotalCost.Value
		}
		if want := []string{"day", "workload", "route", "trigger", "organization"}; !slices.Equal(r.Dimensions, want) {
			t.Errorf("dimensions %v, want %v", r.Dimensions, want)
		}
		for dimension, lines := range r.By {
			var parts, totals float64
			for _, line := range lines {
				for _, part := range line.Parts() {
					parts += float64(*part)
				}
				totals += float64(line.Total)
			}
			testkit.Near(t, "the sum of parts by "+dimension, parts, total, 1e-6)
			testkit.Near(t, "the sum of totals by "+dimension, totals, total, 1e-6)
		}
		results = append(results, r)
	}
	once, doubled, struck := results[0], results[1], results[2]
	testkit.Near(t, "twice the traffic", doubled.Total.Total, 2*float64(once.Total.Total), 0.03)
	testkit.Near(t, "the fault's cost", *struck.FaultsUSD, float64(struck.Total.Total-doubled.Total.Total), 1e-6)
	if *struck.FaultsUSD <= 0 || struck.Month.P90 != doubled.Month.P90 {
		t.Errorf("a fault of $%v moves the month's p90 from %v to %v", *struck.FaultsUSD, doubled.Month.P90, struck.Month.P90)
	}
}

// steadyLog has a request every ten seconds for four hours. An answer costs $0.01 on main, and $0.10 on backup, which gets one request in twenty.
func steadyLog(t *testing.T) string {
	log := []byte("operation_id,workload,started_at,latency_ms,route,outcome,input_tokens,output_tokens\n")
	for i := range 4 * 360 {
		at := 1772323200 + 10*i
		if i%20 == 19 {
			log = fmt.Appendf(log, "%d,chat,%d,1000,main,validation,500,500\n%[1]d,chat,%[3]d,1000,backup,accepted,500,500\n", i, at, at+1)
		} else {
			log = fmt.Appendf(log, "%d,chat,%d,1000,main,accepted,500,500\n", i, at)
		}
	}
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, world.LogFile), log, 0o600); err != nil {
		t.Fatal(err)
	}
	return dir
}

func steadyPolicy(fallback string) *routing.Policy {
	return testkit.Must(routing.ParsePolicy("policy.yaml", []byte(`
version: 1
routes:
  main: {price: {input: 10, output: 10}}
  backup: {price: {input: 100, output: 100}}
workloads:
  chat: {chain: [{route: main}, {route: backup}], fallback: {`+fallback+`}}`)))
}

func outageOf(r *Result, route string) Outage {
	return r.Outages[slices.IndexFunc(r.Outages, func(o Outage) bool { return o.Route == route })]
}

func TestFiguresWorkedByHand(t *testing.T) {
	r := answer(t, steadyLog(t), steadyPolicy(""), scenario.Conditions{})
	testkit.Near(t, "primary", r.Total.Primary, 1368*0.01, 1e-6)
	testkit.Near(t, "rejected", r.Total.Rejected, 72*0.01, 1e-6)
	testkit.Near(t, "fallback", r.Total.Fallback, 72*0.1, 1e-6)
	testkit.Near(t, "a rescued answer", r.Rescues[0].Each, 0.1, 1e-6)
	testkit.Near(t, "a month", r.Month.P50, 180*21.6, 0.02)
	if trigger := r.By["trigger"][1]; trigger.Name != "validation" || trigger.Attempts != 72 || len(r.Budgets) > 0 {
		t.Errorf("trigger %+v, budgets %v", trigger, r.Budgets)
	}
	// 360 requests go to backup at $0.10, where they usually cost $5.40.
	testkit.Near(t, "an hour without main", outageOf(r, "main").ExtraUSD.Value, 36-5.4, 0.03)
	testkit.Near(t, "requests that fail without backup", outageOf(r, "backup").Failed.Value, 18, 0.01)
}

func TestBudgetsRunOut(t *testing.T) {
	const minute = 60_000
	dir := steadyLog(t)
	// The usual 18 fallbacks an hour cost $1.80, so $1 pays for ten and fails eight.
	tight := answer(t, dir, steadyPolicy("hourly_budget_usd: 1"), scenario.Conditions{}).Budgets[0]
	if len(tight.RanOut) != 4 || tight.Failed != 32 || tight.RanOut[0].Format("15:04") != "00:36" {
		t.Errorf("got %+v", tight)
	}
	// In an outage a minute costs $0.60.
	roomy := answer(t, dir, steadyPolicy("hourly_budget_usd: 12"), scenario.Conditions{}).Budgets[0]
	testkit.Near(t, "the busiest hour", roomy.PeakUSD, 1.8, 1e-6)
	testkit.Near(t, "the hourly budget's life", roomy.Outages[0].LastsMS, 20*minute, 0.03)
	testkit.Near(t, "failures in the hour", roomy.Outages[0].FailedPerHour, 240, 0.03)
	daily := answer(t, dir, steadyPolicy("daily_budget_usd: 180"), scenario.Conditions{}).Budgets[0]
	testkit.Near(t, "the daily budget's life", daily.Outages[0].LastsMS, 300*minute, 0.05)
	testkit.Near(t, "failures in each hour after", daily.Outages[0].FailedPerHour, 360, 0.06)
	if vast := answer(t, dir, steadyPolicy("daily_budget_usd: 5000"), scenario.Conditions{}).Budgets[0]; len(vast.RanOut) > 0 || vast.Outages[0].LastsMS.Known() {
		t.Errorf("got %+v", vast)
	}
}

func TestOutageCostsWhatItTrulyWould(t *testing.T) {
	w := testkit.Must(world.New("calm", world.Options{Seed: 2, Requests: 15_000, Span: 4 * time.Hour}))
	o := outageOf(answer(t, saved(t, w), w.Logged, scenario.Conditions{}), "main")
	down := testkit.Must(scenario.Apply(w, scenario.Fault{Routes: []string{"main"}, Kind: scenario.Outage, For: time.Hour, At: o.From.Format(time.RFC3339)}))
	usd := func(source model.Source) float64 {
		return testkit.Must(total(sim.NewReplayer(source).Run(w.Logged, sim.RunOptions{}))).usd
	}
	testkit.Near(t, "an hour without main", o.ExtraUSD.Value, usd(down)-usd(w), 0.1)
}
