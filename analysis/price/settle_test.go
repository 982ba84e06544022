package price

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/hindcast/hindcast/internal/testkit"
	"github.com/hindcast/hindcast/routing"
)

// billsOf returns 400 bills of varied size. One in eight is long, and one in four is half cached.
func billsOf(usd func(i int, u Usage) float64) (bills []Bill) {
	random := rand.New(rand.NewPCG(1, 2))
	for i := range 400 {
		u := Usage{Input: float64(3000 + random.IntN(4000)), Output: float64(100 + random.IntN(900))}
		if i%8 == 0 {
			u.Input = float64(210_000 + random.IntN(40_000))
		}
		if i%4 == 1 {
			u.Cached = math.Floor(u.Input / 2)
		}
		bills = append(bills, Bill{Usage: u, USD: usd(i, u)})
	}
	return bills
}

// settled returns a route whose one model has the bills.
func settled(t *testing.T, model string, bills []Bill, list *Catalogue) *Route {
	t.Helper()
	n := float64(len(bills))
	r := &Route{Models: []Model{{}, {Name: Name{Model: model}, Answers: n, Costed: n, Bills: bills}}}
	if err := r.Settle(&routing.Route{Name: "main"}, list, true); err != nil {
		t.Fatal(err)
	}
	return r
}

func TestOnlyOtherRatesReplaceLoggedCosts(t *testing.T) {
	c := testkit.Must(catalogueOf(t, list))
	big := testkit.Must(c.tariff("big", Standard))
	for name, log := range map[string]struct {
		usd      func(i int, u Usage) float64
		repriced bool
	}{
		"the same rates":              {func(_ int, u Usage) float64 { return big.Cost(u) }, false},
		"the same, rounded":           {func(_ int, u Usage) float64 { return math.Round(big.Cost(u)*1000) / 1000 }, false},
		"fees that tokens don't show": {func(i int, u Usage) float64 { return big.Cost(u) + 0.5*float64(i%3/2) }, false},
		"3% off":                      {func(_ int, u Usage) float64 { return 0.97 * big.Cost(u) }, true},
		"no step":                     {func(_ int, u Usage) float64 { return flat(big.bands[0].rates).Cost(u) }, true},
		"zeros":                       {func(int, Usage) float64 { return 0 }, true},
	} {
		bills := billsOf(log.usd)
		m, want := &settled(t, "big", bills, c).Models[1], bills[8].USD
		if log.repriced {
			want = big.Cost(bills[8].Usage)
		}
		if got := m.Cost(bills[8].Usage, bills[8].USD); m.Repriced != log.repriced || got != want {
			t.Errorf("%s: repriced %v, and a call costs %v, want %v", name, m.Repriced, got, want)
		}
	}
}

func TestAStepIsInferredFromCosts(t *testing.T) {
	big := testkit.Must(testkit.Must(catalogueOf(t, list)).tariff("big", Standard))
	r := settled(t, "big", billsOf(func(_ int, u Usage) float64 { return big.Cost(u) }), nil)
	if r.Source != Inferred || *r.Price.Input != 2 || *r.Price.CachedInput != 0.2 || !slices.Equal(r.Tariff().Steps(), []float64{200_000}) {
		t.Fatalf("got %+v", r)
	}
	testkit.Near(t, "a long call", r.Tariff().Cost(Usage{Input: 300_000, Output: 1000}), 1.215, 1e-9)
}

func TestExpectedFollowsCostsThatNoPriceExplains(t *testing.T) {
	c := testkit.Must(catalogueOf(t, list))
	big := testkit.Must(c.tariff("big", Standard))
	// Two calls in three get 60% off, for a reason that the log does not give.
	bills := billsOf(func(i int, u Usage) float64 { return big.Cost(u) * []float64{1, 0.4, 0.4}[i%3] })
	stated := FlatRoute(routing.Price{Input: new(2.0), Output: new(10.0)}.Rates())
	for name, r := range map[string]*Route{"no price": settled(t, "big", bills, nil), "the undiscounted price, without its step": &stated} {
		expected, ok := r.Expected(bills)
		if !ok {
			t.Fatalf("%s: the cost is unknown", name)
		}
		for _, part := range splitBySize(bills, []float64{0, 200_000}) {
			check := expected.Check(part)
			testkit.Near(t, name, check.Priced, check.Logged, 0.02)
		}
	}
}

func TestAModelIsNotPricedAsItsNeighbour(t *testing.T) {
	r := Route{Models: []Model{{}, {Name: Name{Model: "big"}, Answers: 50}, {Name: Name{Model: "own"}, Answers: 50}}}
	if err := r.Settle(&routing.Route{Name: "big"}, testkit.Must(catalogueOf(t, list)), true); err != nil {
		t.Fatal(err)
	}
	if r.Models[1].Source != Listed || !r.Models[2].Unpriced || r.Price.Known() {
		t.Errorf("got %+v", r)
	}
	for model, want := range map[int]bool{1: true, 2: false} {
		if _, ok := r.Expected([]Bill{{Usage: Usage{Input: 10, Output: 10}, USD: math.NaN(), Model: model}}); ok != want {
			t.Errorf("answers of model %d: got %v", model, ok)
		}
	}
}
