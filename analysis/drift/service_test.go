package drift_test

import (
	"bufio"
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/hindcast/hindcast/analysis"
	"github.com/hindcast/hindcast/analysis/drift"
	"github.com/hindcast/hindcast/ingest/ingesttest"
	"github.com/hindcast/hindcast/internal/testkit"
)

var monday = time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC)

// service is a recipe for routes with daily cycles, weekends, days that differ and short incidents. Each route draws its own.
type service struct {
	perDay float64
	// days is the log's length, and the change holds for the last so many.
	days, changedDays float64
	// daySpread is how much latency differs between days, as a logarithm. Failures differ four times as much.
	daySpread float64
	change
}

// change is what happens to every route of a service. Zero is no change; the others are factors.
type change struct {
	latency, firstToken, failures, hangs float64
	prompts, answers, traffic            float64
	// heavyShare is the share of the workload that has long calls and fails more, and of a slower model. It starts at 20%.
	heavyShare, slowModelShare float64
	// The timeout starts at timeoutBefore, and both are multiples of a typical call's time. Without them it is 20.
	timeoutBefore, timeout float64
	// sampleRate is that of the calls that neither failed nor were slow.
	sampleRateBefore, sampleRate float64
	// incidentHours is the length of a bad brownout that ends an hour before the log.
	incidentHours float64
}

// write adds one route's calls to a log. It begins on the given day after a Monday.
func (s service) write(out *bufio.Writer, name string, luck *rand.Rand, firstDay int) {
	between := func(low, high float64) float64 { return low + (high-low)*luck.Float64() }
	factor := func(spread float64) float64 { return math.Exp(spread * luck.NormFloat64()) }
	var (
		overhead, perInput, perOutput     = between(200, 600), between(0.02, 0.2), between(5, 25)
		noise, stalls, rate               = between(0.15, 0.4), between(0, 0.04), 0.005 * math.Pow(4, luck.Float64())
		swing, busyHour, rush, weekendDip = between(0.2, 0.8), between(0, 24), between(0, 0.2), between(0, 0.15)
		typical                           = overhead + 800*perInput + 200*perOutput
	)
	// Each day is half like the one before.
	pace, health := []float64{luck.NormFloat64()}, []float64{luck.NormFloat64()}
	for d := range int(s.days) + 1 {
		pace, health = append(pace, pace[d]/2+0.866*luck.NormFloat64()), append(health, health[d]/2+0.866*luck.NormFloat64())
	}
	type incident struct{ from, to, failing, slower float64 }
	var incidents []incident
	for at := luck.ExpFloat64() * 16; at < 24*s.days; at += luck.ExpFloat64() * 16 {
		incidents = append(incidents, incident{at, at + min(0.25*factor(1), 3), between(0, 1), between(1, 3)})
	}
	if s.incidentHours > 0 {
		incidents = append(incidents, incident{24*s.days - 1 - s.incidentHours, 24*s.days - 1, 0.3, 2})
	}
	const busiest = 4 // times the mean rate
	for hour, n := 0.0, 0; ; n++ {
		if hour += luck.ExpFloat64() * 24 / (busiest * s.perDay); hour >= 24*s.days {
			return
		}
		c := change{timeout: s.timeoutBefore, sampleRate: s.sampleRateBefore}
		if hour >= 24*(s.days-s.changedDays) {
			c = s.change
		}
		or1 := func(x float64) float64 { return cmp.Or(x, 1) }
		cycle, day := math.Cos((hour-busyHour)*math.Pi/12), int(hour/24)
		load, slower, failing := (1+swing*cycle)*or1(c.traffic), math.Exp(rush*cycle+s.daySpread*pace[day]), rate*math.Exp(2*rush*cycle+4*s.daySpread*health[day])
		if (firstDay+day)%7 >= 5 {
			load, slower = load/2, slower*(1-weekendDip)
		}
		if luck.Float64()*busiest > load {
			continue
		}
		workload, model, input, output := "chat", "small", 800*factor(0.8)*or1(c.prompts), 200*factor(0.7)*or1(c.answers)
		if luck.Float64() < cmp.Or(c.heavyShare, 0.2) {
			workload, input, output, slower, failing = "reports", 5*input, 2*output, 1.5*slower, 4*failing
		}
		if luck.Float64() < cmp.Or(c.slowModelShare, 0.2) {
			model, slower, failing = "large", 2*slower, 3*failing
		}
		hanging := failing / 5 * or1(c.failures) * or1(c.hangs)
		failing *= or1(c.failures)
		for _, in := range incidents {
			if in.from <= hour && hour < in.to {
				failing, slower = max(failing, in.failing), slower*in.slower
			}
		}
		first := (overhead + perInput*input) * slower * factor(noise)
		if luck.Float64() < stalls {
			first += 2000 * factor(1)
		}
		first *= or1(c.firstToken) * or1(c.latency)
		whole, limit := first+perOutput*output*slower*factor(noise)*or1(c.latency), typical*cmp.Or(c.timeout, 20)
		ending, kept := fmt.Sprintf("accepted,%.1f,%.1f,%.0f", whole, first, output), or1(c.sampleRate)
		switch u := luck.Float64(); {
		case u < failing:
			ending, kept = fmt.Sprintf("overload,%.1f,,", overhead*factor(0.5)), 1
		case u < failing+hanging || whole > limit:
			ending, kept = fmt.Sprintf("timeout,%.1f,,", limit), 1
		case luck.Float64() < max(load-1.8, 0)/10: // a quota that only added traffic fills
			ending, kept = "rate_limit,40,,", 1
		case whole > 3*typical:
			kept = 1
		}
		if luck.Float64() < kept {
			at := monday.AddDate(0, 0, firstDay).Add(time.Duration(hour * float64(time.Hour)))
			fmt.Fprintf(out, "%s-%d,%s,%s,%s,%s,%.0f,%s,%g\n", name, n, at.Format("2006-01-02T15:04:05.000Z"), name, workload, model, input, ending, kept)
		}
	}
}

// save writes a log of so many routes. The seed also picks the day of the week on which it begins.
func (s service) save(t testing.TB, routes int, seed uint64) string {
	path := filepath.Join(t.TempDir(), "log.csv")
	file := testkit.Must(os.Create(path))
	out := bufio.NewWriter(file)
	fmt.Fprintln(out, "operation_id,started_at,route,workload,model,input_tokens,outcome,latency_ms,ttft_ms,output_tokens,sample_rate")
	for i := range routes {
		s.write(out, fmt.Sprint("r", i), rand.New(rand.NewPCG(seed, uint64(i))), int(seed%7))
	}
	testkit.Check(t, cmp.Or(out.Flush(), file.Close()))
	return path
}

// search analyzes a log as the command does with a store.
func search(t testing.TB, path string, o analysis.Options) drift.Result {
	store := ingesttest.Store(t, path)
	defer func() { testkit.Check(t, store.Close()) }()
	o.MeasureOnly = true
	in, err := analysis.Read(t.Context(), store, o)
	testkit.Check(t, err)
	testkit.Check(t, in.ReadHistory(t.Context(), store))
	testkit.Check(t, in.ReadLookBack(t.Context(), store))
	return in.Analyze().Result
}

// named counts the routes with a drift in each measure, and under "" those with any.
func named(r drift.Result) map[drift.Measure]int {
	counts, routes := map[drift.Measure]int{}, map[string]bool{}
	for _, d := range r.Drifts {
		counts[d.Measure]++
		routes[d.Route] = true
	}
	counts[""] = len(routes)
	return counts
}

// nightly counts the drifts that a job on the last day's calls names, over logs that begin on each day of the week.
func (s service) nightly(t testing.TB, routesEach int, seed uint64) map[drift.Measure]int {
	all := map[drift.Measure]int{}
	for day := range 7 {
		path := s.save(t, routesEach, 7*seed+uint64(day))
		since := monday.AddDate(0, 0, day+int(s.days)-1)
		for m, n := range named(search(t, path, analysis.Options{Since: since})) {
			all[m] += n
		}
		testkit.Check(t, os.Remove(path))
	}
	return all
}
