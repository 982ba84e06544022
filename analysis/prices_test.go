package analysis

import (
	"fmt"
	"strings"
	"testing"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/analysis/price"
	"github.com/hindcast/hindcast/ingest"
	"github.com/hindcast/hindcast/internal/testkit"
	"github.com/hindcast/hindcast/routing"
)

// billedLog has 100 answers of varied size. usage gives the last three columns.
func billedLog(usage func(i, input, output int) string) string {
	log := []byte("started_at,latency_ms,workload,provider,model,outcome,input_tokens,output_tokens,cost_usd\n")
	for i := range 100 {
		log = fmt.Appendf(log, "%d,900,chat,acme,acme/fast-2026-01-15,accepted,%s\n", 1772323200+i, usage(i, 1000+i*37%500, 100+i*53%90))
	}
	return string(log)
}

func atTwoAndEight(_, input, output int) string {
	return fmt.Sprintf("%d,%d,%g", input, output, float64(2*input+8*output)/1e6)
}

func tokensOnly(_, input, output int) string { return fmt.Sprintf("%d,%d,", input, output) }

func pricedAt(stated string) *routing.Policy {
	return policyOf("version: 1\nroutes: {main: {provider: acme, model: fast" + stated + "}}\nworkloads: {chat: {chain: [{route: main}]}}")
}

func TestPriceSourcesInOrder(t *testing.T) {
	list := testkit.Must(price.ReadCatalogue(writeFile(t, "prices.json", `{"sample_spec": {"input_cost_per_token": "a number"}, "other": {},
		"acme/fast": {"input_cost_per_token": 4e-6, "output_cost_per_token": 16e-6}}`)))
	billed, unbilled := storeOf(t, billedLog(atTwoAndEight)), storeOf(t, billedLog(tokensOnly))
	logged := read(t, billed, Options{}).MeasureWorkloads()["chat"].TotalCost.Value
	policy := pricedAt(", price: {input: 1, output: 4}")
	for name, c := range map[string]struct {
		store *ingest.Store
		Options
		input  figure.Number
		source price.Source
		times  float64
		warns  string
	}{
		"inferred":            {billed, Options{Current: pricedAt("")}, 2, price.Inferred, 1, ""},
		"policy":              {unbilled, Options{Current: policy}, 1, price.InPolicy, 0.5, ""},
		"policy against bill": {billed, Options{Current: policy, MeasureOnly: true}, 1, price.InPolicy, 1, "at the policy's price"},
		"list for a what-if":  {billed, Options{Current: policy, Prices: list}, 4, price.Listed, 2, "overrides"},
		"list for measuring":  {billed, Options{Current: pricedAt(""), Prices: list, MeasureOnly: true}, 4, price.Listed, 1, "logged costs are used"},
	} {
		in := read(t, c.store, c.Options)
		got := in.Prices[0]
		if got.Input != c.input || got.Output != 4*c.input || got.Source != c.source || *in.Current.Routes[0].Price.Input != float64(c.input) ||
			(c.warns == "") != (len(in.Warnings) == 0) || (in.Repriced != nil) != (c.times == 2) {
			t.Errorf("%s: got %v and %q", name, in.Prices, in.Warnings)
		}
		if testkit.Near(t, name, in.MeasureWorkloads()["chat"].TotalCost.Value, c.times*logged, exactly); c.warns != "" {
			expectWarning(t, in.Warnings, c.warns)
		}
	}
	if *policy.Routes[0].Price.Input != 1 {
		t.Error("the caller's policy was changed")
	}
}

func TestAProvidersOtherNameFindsItsOwnPrice(t *testing.T) {
	list := testkit.Must(price.ReadCatalogue(writeFile(t, "prices.json", `{"fast": {"input_cost_per_token": 1e-6, "output_cost_per_token": 4e-6},
		"azure/fast": {"input_cost_per_token": 3e-6, "output_cost_per_token": 9e-6}}`)))
	log := strings.ReplaceAll(billedLog(tokensOnly), "acme,acme/", "azure.ai.openai,")
	if got := read(t, storeOf(t, log), Options{Prices: list}).Prices[0]; got.Input != 3 {
		t.Errorf("got %v", got)
	}
}

func TestDoubtfulBillsGiveNoPrice(t *testing.T) {
	for name, usage := range map[string]func(i, input, output int) string{
		"one size":  func(i, _, _ int) string { return atTwoAndEight(i, 1000, 100) },
		"all free":  func(_, input, output int) string { return fmt.Sprintf("%d,%d,0", input, output) },
		"unrelated": func(i, input, output int) string { return fmt.Sprintf("%d,%d,%d", input, output, 1+i%7) },
	} {
		if got := read(t, storeOf(t, billedLog(usage)), Options{}).Prices[0]; got.Source != price.Unknown {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestUnknownCostIsNeverZero(t *testing.T) {
	missing := func(every int) *Inputs {
		return read(t, storeOf(t, billedLog(func(i, _, _ int) string {
			if i%every == 0 {
				return ",,"
			}
			return "1000,0,"
		})), Options{Current: pricedAt(", price: {input: 1, output: 4}")})
	}
	few := missing(50)
	cost := few.MeasureWorkloads()["chat"].TotalCost
	testkit.Near(t, "with the mean standing in", cost.Value, 0.1, exactly)
	testkit.Near(t, "without it", cost.Low, 0.098, exactly)
	expectWarning(t, few.Warnings, "2 of 100 answers")

	for says, in := range map[string]*Inputs{"lacks input_tokens": missing(2), "give a price": read(t, storeOf(t, billedLog(tokensOnly)), Options{})} {
		if expectWarning(t, in.Warnings, says); in.MeasureWorkloads()["chat"].CostPerAccepted.Known() {
			t.Errorf("%s: the cost is known", says)
		}
	}
}

func TestBenchmarksInformARouteAndAreNotTraffic(t *testing.T) {
	run := "[" + strings.Repeat(`{"error_code": null, "error_msg": "", "ttft_s": 0.2, "end_to_end_latency_s": 2.5, "inter_token_latency_s": 0.01,
		"number_input_tokens": 550, "number_output_tokens": 150},`, 60)
	store := storeOf(t, billedLog(atTwoAndEight), ingest.Evidence{Route: "new", Path: writeFile(t, "run.json", strings.TrimSuffix(run, ",")+"]")})
	candidate := policyOf("version: 1\nroutes: {main: {model: fast}, new: {model: other}}\nworkloads: {chat: {chain: [{route: main}, {route: new}]}}")
	in := read(t, store, Options{Current: pricedAt(""), Candidates: []*routing.Policy{candidate}})
	if err := in.Fit(); err != nil {
		t.Fatal(err)
	}
	if got := in.Model.Routes()[in.RouteIndex("new")]; got.Answers != 60 || len(in.Trace.Requests) != 100 || in.Coverage.Logged != 100 {
		t.Errorf("%+v from %d requests", got, len(in.Trace.Requests))
	}
}

func TestAFallbackWithoutPriceOrAnswerIsNamed(t *testing.T) {
	store := storeOf(t, billedLog(atTwoAndEight))
	policy := policyOf(`version: 1
routes: {main: {provider: acme, model: fast}, spare: {provider: acme, model: slow}, unused: {provider: acme, model: old}}
workloads: {chat: {chain: [{route: main}, {route: spare}]}}`)
	expectWarning(t, read(t, store, Options{Candidates: []*routing.Policy{policy}}).Warnings, `no price or logged answer for "spare", so`)
	if warnings := read(t, store, Options{Current: policy, MeasureOnly: true}).Warnings; len(warnings) > 0 {
		t.Errorf("what was measured does not need that price: %q", warnings)
	}
}
