//go:build quality

package recommend

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"gonum.org/v1/gonum/stat"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/internal/testbed/logged"
	"github.com/hindcast/hindcast/internal/testbed/target"
	"github.com/hindcast/hindcast/internal/testbed/world"
	"github.com/hindcast/hindcast/internal/testkit"
	"github.com/hindcast/hindcast/routing"
	"github.com/hindcast/hindcast/sim"
	"github.com/hindcast/hindcast/sim/experiment"
)

var (
	worlds = flag.String("worlds", strings.Join(world.Kinds(), ","), "kinds of world")
	seeds  = flag.String("seeds", "3", "seeds of each kind")
	keep   = flag.String("keep", "", "folder in which to keep the best policies for the next run")
)

// The quick form judges these worlds against the best policies that the full form last left in bestFolder.
// Only the policies are kept: their truth is worked out on every run.
const quickWorlds, quickSeed, bestFolder = "outages,hangs,quota,shared-route", "3", "testdata/best"

var qualityLimits = logged.Limits("", "+10%", "-0.0005")

// TestQuality judges recommendations by the truth of synthetic worlds, and against a search that has that truth in hand.
func TestQuality(t *testing.T) {
	check := "recommend-quality"
	flag.Visit(func(f *flag.Flag) {
		if f.Name == "worlds" || f.Name == "seeds" {
			check = "" // the known misses are figures of other cases
		}
	})
	judgeQuality(t, check, target.Strict, *worlds, *seeds, func(w *world.World, kind, seed string) *routing.Policy {
		best := bestKnown(t, w, bestFile(kind, seed))
		if seed == quickSeed && slices.Contains(strings.Split(quickWorlds, ","), kind) {
			testkit.Save(t, bestFolder, bestFile(kind, seed), string(best.YAML()))
		}
		return best
	})
}

func TestQualityQuick(t *testing.T) {
	judgeQuality(t, "recommend-quality-quick", target.AllowKnown, quickWorlds, quickSeed, func(_ *world.World, kind, seed string) *routing.Policy {
		return testkit.Must(routing.LoadPolicy(filepath.Join(bestFolder, bestFile(kind, seed))))
	})
}

func bestFile(kind, seed string) string { return kind + "-" + seed + ".yaml" }

func judgeQuality(t *testing.T, check string, mode target.Mode, worlds, seeds string, bestOf func(w *world.World, kind, seed string) *routing.Policy) {
	var figures []target.Figure
	var regrets, misses []float64
	kept := 0
	fmt.Printf("%-22s %-12s %8s %8s %8s %7s %7s %7s %8s %s\n", "world", "workload", "logged", "best", "true", "regret", "miss", "cost", "accepted", "changes")
	for kind := range strings.SplitSeq(worlds, ",") {
		for text := range strings.SplitSeq(seeds, ",") {
			seed, err := strconv.ParseUint(text, 10, 64)
			testkit.Check(t, err)
			w, err := world.New(kind, world.Options{Seed: seed})
			testkit.Check(t, err)
			r := mustRun(t, Question{Experiment: logged.Experiment(t, w, experiment.Setup{}), Limits: qualityLimits})
			was, got, best := truthOf(t, w, w.Logged), truthOf(t, w, r.Policy), truthOf(t, w, bestOf(w, kind, text))
			for _, load := range w.Logged.Workloads {
				was, got := was[load.Name], got[load.Name]
				dearer, accepted := got[figure.CostPerAccepted]/was[figure.CostPerAccepted]-1, got[figure.AcceptedRate]-was[figure.AcceptedRate]
				p99, least, note := got[figure.AcceptedP99], best[load.Name][figure.AcceptedP99], "BROKEN"
				if dearer <= 0.1 && accepted >= -0.0005 && p99 <= was[figure.AcceptedP99] {
					kept, least, note = kept+1, min(least, p99), ""
				}
				regret, miss := max(p99/least-1, 0), r.Workloads[load.Name].AcceptedP99.Value/p99-1
				regrets, misses = append(regrets, regret), append(misses, math.Abs(miss))
				// Each workload is a figure of its own, so that a known miss hides no other.
				name := fmt.Sprintf("%s/%s %s", kind, text, load.Name)
				figures = append(figures, target.AtMost("p99 above the best on "+name, regret, 0.05), target.AtMost("error of predicted p99 on "+name, math.Abs(miss), 0.05))
				fmt.Printf("%-22s %-12.12s %8.0f %8.0f %8.0f %6.1f%% %6.1f%% %6.1f%% %8.5f %d %s\n", kind+"/"+text, load.Name,
					was[figure.AcceptedP99], best[load.Name][figure.AcceptedP99], p99, 100*regret, 100*miss, 100*dearer, accepted, len(r.Changes), note)
			}
		}
	}
	share := float64(kept) / float64(len(regrets))
	fmt.Printf("%d cases: p99 above the best by %.1f%% on average, %.1f%% at the median and %.1f%% at worst; limits kept in %.1f%%; predicted p99 off by %.1f%% on average and %.1f%% at worst\n",
		len(regrets), 100*stat.Mean(regrets, nil), 100*slices.Sorted(slices.Values(regrets))[len(regrets)/2], 100*slices.Max(regrets), 100*share, 100*stat.Mean(misses, nil), 100*slices.Max(misses))
	figures = append(figures, target.AtMost("mean p99 above the best", stat.Mean(regrets, nil), 0.02), target.AtLeast("limits kept", share, 0.95))
	report, err := target.Judge(check, mode, figures)
	fmt.Print(report)
	testkit.Check(t, err)
}

// bestKnown returns the oracle's policy, which -keep saves for the next run.
func bestKnown(t *testing.T, w *world.World, file string) *routing.Policy {
	if *keep == "" {
		return oracle(t, w, qualityLimits)
	}
	p, err := routing.LoadPolicy(filepath.Join(*keep, file))
	if err != nil {
		p = oracle(t, w, qualityLimits)
		testkit.Save(t, *keep, file, string(p.YAML()))
	}
	return p
}

// oracle searches the same space on the world itself: on all its requests, in the very histories
// that judge it, with no margin to the limits, no stress checks and three times the work.
func oracle(t *testing.T, w *world.World, limits figure.Limits) *routing.Policy {
	e := logged.Experiment(t, w, experiment.Setup{Seed: math.MaxUint64, Replications: 5})
	e.Replayer = sim.NewReplayer(w)
	e.Baseline = testkit.Must(e.Predict(t.Context(), w.Logged))
	s := &search{ctx: t.Context(), experiment: e, limits: limits, baseline: w.Logged, effort: 1}
	a := &adviser{Question: Question{Experiment: e}, search: s, current: w.Logged, scales: map[int]scale{}, result: new(Result)}
	testkit.Must(a.survey())
	space := newPolicySpace(w.Logged, a.scales, nil)
	tuner := s.newTuner(w, space, a.workloads)
	tuner.ordeals, tuner.rng = nil, rand.New(rand.NewPCG(7, 7))
	exact := func(load *workload, tally *sim.Tally) standing {
		return standing{value: [measures]float64{tally.Value(figure.AcceptedP99), tally.Value(figure.CostPerAccepted), 1 - tally.Value(figure.AcceptedRate)}, diverted: tally.Value(figure.FallbackRate)}
	}
	truth := func(histories int) *trial {
		return (&trial{tuner: tuner, replayer: tuner.replayer, runs: experiment.Runs{Seed: e.Runs.Seed, Histories: histories}, hourly: 1, daily: 1, figures: exact}).open()
	}
	goal, budget := tuner.aimAt(P99, limits), budgetFor(100_000)
	once := truth(1)
	found := once.refine(goal, once.explore(goal, budget), budget, func(point) bool { return false })
	goal.firmness = 5 * hard
	best := truth(5).climb(goal, found[:1], 0.5, s.spent+0.8*budget)[0]
	p, err := space.build(best)
	testkit.Check(t, err)
	return p
}
