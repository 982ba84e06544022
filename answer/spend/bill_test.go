package spend

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hindcast/hindcast/analysis"
	"github.com/hindcast/hindcast/analysis/price"
	"github.com/hindcast/hindcast/internal/testbed/logged"
	"github.com/hindcast/hindcast/internal/testkit"
	"github.com/hindcast/hindcast/routing"
	"github.com/hindcast/hindcast/sim"
	"github.com/hindcast/hindcast/sim/experiment"
)

// row is one call. Its cost is logged when it is above 0.
type row struct {
	operation                             int
	after                                 time.Duration
	workload, route, model, tier, outcome string
	input, written, forAnHour, output     int
	usd                                   float64
}

// noStart is the time of a row that has none.
const noStart = time.Duration(-1)

func inputsOf(t *testing.T, rows []row, o analysis.Options) *analysis.Inputs {
	t.Helper()
	log := []byte("operation_id,started_at,latency_ms,workload,route,model,service_tier,outcome,cut," +
		"input_tokens,cache_write_tokens,cache_write_1h_tokens,output_tokens,cost_usd\n")
	for _, r := range rows {
		start, output, usd := monday.Add(r.after).Format(time.RFC3339Nano), fmt.Sprint(r.output), ""
		if r.after == noStart {
			start = ""
		}
		if r.outcome != "accepted" {
			output = ""
		}
		if r.usd > 0 {
			usd = fmt.Sprint(r.usd)
		}
		log = fmt.Appendf(log, "%d,%s,1000,%s,%s,%s,%s,%s,%t,%d,%d,%d,%s,%s\n",
			r.operation, start, r.workload, r.route, r.model, r.tier, r.outcome, r.outcome == "timeout", r.input, r.written, r.forAnHour, output, usd)
	}
	o.ReplayOptional = true
	return logged.File(t, testkit.Save(t, t.TempDir(), "log.csv", string(log)), o)
}

func spendOf(t *testing.T, in *analysis.Inputs) *Result {
	q := Question{Inputs: in, Seed: 1}
	if in.Model != nil {
		q.Experiment = logged.Start(t, in, experiment.Setup{})
	}
	return testkit.Must(Run(t.Context(), q))
}

// answers returns a request a minute, each answered by main. change may alter it.
func answers(n int, change func(i int, r *row)) (rows []row) {
	for i := range n {
		r := row{operation: i, after: time.Duration(i) * time.Minute, workload: "chat", route: "main", outcome: "accepted", input: 1000, output: 100}
		change(i, &r)
		rows = append(rows, r)
	}
	return rows
}

// chainOf returns a policy whose every workload takes these steps.
func chainOf(steps string) *routing.Policy {
	return testkit.Must(routing.ParsePolicy("policy.yaml", []byte(
		"version: 1\nroutes: {main: {}, other: {}}\nworkloads: {chat: {chain: ["+steps+"]}, jobs: {chain: ["+steps+"]}}")))
}

// replayedUSD returns what each workload costs under a policy.
func replayedUSD(t *testing.T, in *analysis.Inputs, p *routing.Policy) map[string]float64 {
	usd := map[string]float64{}
	for name, f := range testkit.Must(experiment.Predict(t.Context(), sim.NewReplayer(in.Model), experiment.Runs{Seed: 1, Histories: 4}, p))[0] {
		usd[name] = f.TotalCost.Value
	}
	return usd
}

func priceList(t *testing.T) *price.Catalogue {
	return testkit.Must(price.ReadCatalogue(testkit.Save(t, t.TempDir(), "prices.json", `{
		"big": {"input_cost_per_token": 2e-6, "output_cost_per_token": 10e-6, "input_cost_per_token_above_200k_tokens": 4e-6,
			"output_cost_per_token_above_200k_tokens": 15e-6, "cache_creation_input_token_cost": 2.5e-6, "cache_creation_input_token_cost_above_1hr": 4e-6},
		"small": {"input_cost_per_token": 0.1e-6, "output_cost_per_token": 0.4e-6}}`)))
}

// varied gives a call its size, one in five of them long, and one of two models. It returns what priceList bills for it.
func varied(random *rand.Rand, r *row) float64 {
	r.input, r.output, r.model = 20_000+random.IntN(10_000), 200+random.IntN(400), "big"
	input, output := 2.0, 10.0
	if r.operation%5 == 0 {
		r.input, input, output = r.input+200_000, 4, 15
	}
	if r.operation%3 == 0 {
		r.model, input, output = "small", 0.1, 0.4
	}
	return (float64(r.input)*input + float64(r.output)*output) / 1e6
}

func TestEachCallIsBilledByItsOwnModelAndTier(t *testing.T) {
	calls := []row{
		{model: "small", input: 100_000, output: 1000, usd: 0.0104},
		{model: "big", input: 100_000, output: 1000, usd: 0.21},
		{model: "big-2026-01-15", input: 300_000, output: 1000, usd: 1.215},
		{model: "big", tier: "batch", input: 100_000, output: 1000, usd: 0.105},
		{model: "big", input: 100_000, written: 100_000, forAnHour: 40_000, output: 1000, usd: 0.15 + 0.16 + 0.01},
	}
	want := 0.0
	rows := answers(100, func(i int, r *row) {
		c := calls[i%len(calls)]
		r.model, r.tier, r.input, r.written, r.forAnHour, r.output = c.model, c.tier, c.input, c.written, c.forAnHour, c.output
		want += c.usd
	})
	in := inputsOf(t, rows, analysis.Options{Prices: priceList(t)})
	testkit.Near(t, "measured", spendOf(t, in).Total.Total, want, 1e-6)
	testkit.Near(t, "replayed", replayedUSD(t, in, in.Current)["chat"], want, 1e-6)
}

func TestACutCallIsBilledByItsOwnModel(t *testing.T) {
	rows := answers(100, func(i int, r *row) {
		if r.model, r.input, r.output = []string{"small", "big"}[i%2], 100_000, 1000; i%10 == 1 {
			r.outcome = "timeout"
		}
	})
	testkit.Near(t, "ten cuts of the dear model", spendOf(t, inputsOf(t, rows, analysis.Options{Prices: priceList(t)})).Total.Abandoned, 10*0.21, 0.01)
}

// Half the requests went to main and half to other. Sending all to main must double its bill, however that was priced.
func TestCallsThatTheLogLacksAreBilledLikeItsOwn(t *testing.T) {
	both, onlyMain := chainOf("{routes: {main: 1, other: 1}}"), chainOf("{route: main}")
	listPrice := both.Clone()
	listPrice.Routes[0].Price = routing.Price{Input: new(2.0), Output: new(10.0)}
	for name, c := range map[string]struct {
		analysis.Options
		// paid is the share of the list's price, which is logged unless it is 1.
		paid  float64
		named bool
	}{
		"from the list":                  {analysis.Options{Current: both, Prices: priceList(t)}, 1, true},
		"inferred for each model":        {analysis.Options{Current: both}, 0.7, true},
		"a discount on a policy's price": {analysis.Options{Current: listPrice}, 0.7, true},
		"no price explains it":           {analysis.Options{Current: both}, 0.7, false},
	} {
		random, logged, moved := rand.New(rand.NewPCG(1, 1)), 0.0, 0.0
		rows := answers(1800, func(i int, r *row) {
			usd := c.paid * varied(random, r)
			if moved += usd; c.paid != 1 {
				r.usd = usd
			}
			if !c.named {
				r.model = ""
			}
			if i%2 == 1 {
				r.route, r.model, r.usd, usd = "other", "", 0.001, 0.001
			}
			logged += usd
		})
		c.Candidates = []*routing.Policy{onlyMain}
		in := inputsOf(t, rows, c.Options)
		if r := spendOf(t, in); r.Repriced != nil {
			t.Errorf("%s: %+v", name, r.Repriced)
		} else {
			testkit.Near(t, name+": measured", r.Total.Total, logged, 1e-6)
		}
		testkit.Near(t, name+": the logged policy", replayedUSD(t, in, in.Current)["chat"], logged, 1e-6)
		testkit.Near(t, name+": all on main", replayedUSD(t, in, in.Candidates[0])["chat"], moved, 0.02)
	}
}

func TestAnUnpricedModelLeavesTheKnownSpendAndNoCostToPass(t *testing.T) {
	rows := answers(2*1440, func(i int, r *row) {
		if r.model, r.usd = "hosted", 0.01; i%20 == 0 {
			r.workload, r.model, r.usd = "jobs", "own", 0
		}
	})
	in := inputsOf(t, rows, analysis.Options{Current: chainOf("{route: main}")})
	r := spendOf(t, in)
	testkit.Near(t, "the total", r.Total.Total, 2736*0.01, 1e-6)
	testkit.Near(t, "a month", r.Month.P50, 15*2736*0.01, 0.01)
	testkit.Near(t, "an hour without main", r.Outages[0].ExtraUSD.Value, -57*0.01, 0.02)
	if !slices.Equal(r.UnpricedRoutes, []string{"main"}) || r.Total.Unpriced != 144 || !strings.Contains(strings.Join(in.Warnings.Texts(), " "), `for "own"`) {
		t.Errorf("%v, %v calls, %q", r.UnpricedRoutes, r.Total.Unpriced, in.Warnings)
	}
	if usd := replayedUSD(t, in, in.Current); r.Workloads["jobs"].TotalCost.Known() || usd["jobs"] >= 0 || !(usd["chat"] > 0) {
		t.Errorf("measured %v, replayed %v", r.Workloads["jobs"].TotalCost, usd)
	}
}

func TestAnOutageOntoAnUnpricedRouteIsNoSaving(t *testing.T) {
	rows := answers(240, func(i int, r *row) {
		if r.usd = 0.01; i%10 == 0 {
			r.route, r.usd = "other", 0
		}
	})
	o := outageOf(spendOf(t, inputsOf(t, rows, analysis.Options{Current: chainOf("{route: main}, {route: other}")})), "main")
	if o.ExtraUSD.Known() || !(o.UsualUSD > 0) {
		t.Errorf("got %+v", o)
	}
}

func TestStraysAndGapsChangeNoRate(t *testing.T) {
	twoDays := func(change func(i int, r *row)) *Result {
		rows := answers(2*1440, func(i int, r *row) { r.usd = 0.01; change(i, r) })
		return spendOf(t, inputsOf(t, rows, analysis.Options{Current: chainOf("{route: main}")}))
	}
	for name, change := range map[string]func(i int, r *row){
		"clean":         func(int, *row) {},
		"a stray":       func(i int, r *row) { r.after -= time.Duration(map[int]int{700: 4}[i]) * day },
		"a far stray":   func(i int, r *row) { r.after -= time.Duration(map[int]int{700: 50 * 365}[i]) * day },
		"no start time": func(i int, r *row) { r.after = map[bool]time.Duration{true: noStart, false: r.after}[i == 700] },
		"a long gap":    func(i int, r *row) { r.after += time.Duration(i/1440) * 13 * day },
		"a short gap":   func(i int, r *row) { r.after += time.Duration(i/1440) * 41 * time.Hour },
	} {
		r := twoDays(change)
		testkit.Near(t, name+": the bill", r.Total.Total, 28.8, 1e-6)
		testkit.Near(t, name+": a month", r.Month.P50, 30*14.4, 0.01)
		testkit.Near(t, name+": the busiest hour", r.Outages[0].Requests, 60, 0.02)
		testkit.Near(t, name+": an outage in a mean hour", r.Outages[0].MeanHourUSD, -0.6, 0.03)
		if r.Month.WholeDays != 2 {
			t.Errorf("%s: %d whole days", name, r.Month.WholeDays)
		}
	}
}

func TestAnOutageLiesOnAShortJob(t *testing.T) {
	// Each day's job runs from 00:35 to 00:45.
	rows := answers(5*60, func(i int, r *row) {
		r.usd, r.after = 0.01, time.Duration(i/60)*day+35*time.Minute+time.Duration(i%60)*10*time.Second
	})
	o := spendOf(t, inputsOf(t, rows, analysis.Options{Current: chainOf("{route: main}")})).Outages[0]
	testkit.Near(t, "requests that fail", o.Failed.Value, 60, 0.02)
}

func TestALoggedAnswerThatIsCutKeepsItsDiscount(t *testing.T) {
	// The log paid half the policy's price: $0.005 for the prompt and $0.001 for the answer.
	rows := answers(100, func(_ int, r *row) { r.usd = 0.006 })
	for billing, want := range map[routing.Billing]float64{routing.BillFull: 0.6, routing.BillInput: 0.5, routing.BillNone: 0} {
		logged, hasty := chainOf("{route: main}"), chainOf("{route: main, timeout: 500ms}")
		logged.Routes[0].Price = routing.Price{Input: new(10.0), Output: new(20.0), Abandoned: billing}
		in := inputsOf(t, rows, analysis.Options{Current: logged, Candidates: []*routing.Policy{hasty}})
		testkit.Near(t, billing.String(), replayedUSD(t, in, in.Candidates[0])["chat"], want, 1e-6)
	}
}

func TestWorkloadsThatShareARouteKeepTheirOwnModels(t *testing.T) {
	// Most of chat went to main, and most of jobs to other.
	rows := answers(800, func(i int, r *row) {
		if r.model = "big"; i%2 == 1 {
			r.workload, r.model = "jobs", "small"
		}
		if i%2 == 1 && i%10 > 1 {
			r.route = "other"
		}
	})
	in := inputsOf(t, rows, analysis.Options{
		Current: chainOf("{routes: {main: 1, other: 1}}"), Candidates: []*routing.Policy{chainOf("{route: main}")}, Prices: priceList(t),
	})
	testkit.Near(t, "jobs on main", replayedUSD(t, in, in.Candidates[0])["jobs"], 400*0.00014, 0.02)
}
