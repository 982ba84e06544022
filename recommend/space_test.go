package recommend

import (
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hindcast/hindcast/gateway/known"
	"github.com/hindcast/hindcast/internal/testkit"
	"github.com/hindcast/hindcast/routing"
)

const commentedPolicy = `# Owned by the platform team.
version: 1
routes:
  main:   # the cheap one
    price: {input: 0.15, output: 0.60}
    limits: {requests_per_minute: 3000}
    breakers:
      - failure_rate: 0.5   # from the runbook
        open_for: 15s
  backup:
    price: {input: 1.00, output: 5.00}
  other:
    price: {input: 1.00, output: 5.00}

workloads:
  chat:
    contract: {deadline: 20s, side_effect_free: true}
    chain:
      - {route: main, timeout: 9s, retries: 1}  # first
      - route: backup
    fallback:
      hourly_budget_usd: 5  # agreed with finance
    tune: {lock: [retries, probes], timeout: [2s, 10s], open_for: [10s, 20s]}
  batch:
    chain: [{route: backup}, {route: main}]
    retry: {}
    fallback: {classes: [overload], daily_budget_usd: 40}
  report:
    contract: {side_effect_free: true}
    chain: [{route: other}]
`

// spaceOf returns a policy and its space, with every workload sized alike.
func spaceOf(t *testing.T, text string) (*routing.Policy, *space) {
	t.Helper()
	p, err := routing.ParsePolicy("policy.yaml", []byte(text))
	testkit.Check(t, err)
	var workloads []*workload
	for i := range p.Workloads {
		workloads = append(workloads, &workload{index: i, tuned: true, scale: scale{p50: 1, p90: 3, p99: 6, p999: 12, firstP50: math.NaN(), deadline: 20, hourlyUSD: 2}})
	}
	return p, spaceFor(nil, p, workloads, false)
}

// anywhere returns policies from all over a space.
func anywhere(t *testing.T, s *space, n int) (policies []*routing.Policy) {
	t.Helper()
	rng := rand.New(rand.NewPCG(1, 2))
	for range n {
		at := s.origin()
		for i, k := range s.knobs {
			if rng.IntN(2) == 0 {
				at = at.with(turn{i, rng.IntN(len(k.values))})
			}
		}
		p, err := s.build(s.tidy(at))
		testkit.Check(t, err)
		policies = append(policies, p)
	}
	return policies
}

func TestSpaceKeepsToLocksBoundsAndConsent(t *testing.T) {
	current, s := spaceOf(t, commentedPolicy)
	before, hedged := current.Hash(), false
	for _, p := range anywhere(t, s, 300) {
		chat, batch := p.Workloads[0], p.Workloads[1]
		hedged = hedged || chat.Hedge != nil
		rules := map[string]bool{
			"a backoff of 100 ms": routing.Or(chat.Retry.Base, time.Second) >= 100*time.Millisecond,
			"locked retries":      chat.Chain[0].Retries == 1 && chat.Chain[1].Retries == 0,
			"bounded timeout":     chat.Chain[0].Timeout >= 2*time.Second && chat.Chain[0].Timeout <= 10*time.Second,
			"no higher budget":    *chat.Fallback.HourlyBudgetUSD <= 5 && *batch.Fallback.DailyBudgetUSD <= 40,
			"no more classes":     len(batch.Fallback.Classes) == 1,
			"no reordering":       chat.Chain[0].Route == "main" && batch.Chain[0].Route == "backup",
			"no hedge without a safe contract and a second step": batch.Hedge == nil && p.Workloads[2].Hedge == nil,
			"the contract":      reflect.DeepEqual(chat.Contract, current.Workloads[0].Contract),
			"prices and quotas": p.Routes[0].Price == current.Routes[0].Price && p.Routes[0].Limits == current.Routes[0].Limits,
			"shared breakers' bounds": !slices.ContainsFunc(slices.Concat(p.Routes[0].Breakers, p.Routes[1].Breakers), func(b routing.Breaker) bool {
				return b.Probes != nil || b.WithDefaults().OpenFor < 10*time.Second || b.WithDefaults().OpenFor > 20*time.Second
			}),
		}
		for rule, kept := range rules {
			if !kept {
				t.Fatalf("%s: broken by\n%s", rule, p.YAML())
			}
		}
	}
	if !hedged || current.Hash() != before {
		t.Errorf("some policy hedges: %v; the current policy is untouched: %v", hedged, current.Hash() == before)
	}
}

func TestConsentWidensTheSpace(t *testing.T) {
	_, s := spaceOf(t, strings.Replace(commentedPolicy, "    retry: {}\n", "    tune: {allow: [reorder, higher_budget, more_classes]}\n", 1))
	var reordered, raised, widened bool
	for _, p := range anywhere(t, s, 100) {
		batch := p.Workloads[1]
		reordered = reordered || batch.Chain[0].Route == "main"
		raised = raised || routing.Or(batch.Fallback.DailyBudgetUSD, off) > 40
		widened = widened || batch.Fallback.On().Has(routing.Timeout)
		if batch.Fallback.On().Has(routing.Refusal) || batch.Fallback.On().Has(routing.Ambiguous) {
			t.Fatalf("falls back on %v", batch.Fallback.Classes)
		}
	}
	if !reordered || !raised || !widened {
		t.Errorf("reordered %v, raised %v, widened %v; want all", reordered, raised, widened)
	}
}

const groupPolicy = `version: 1
routes: {east: {}, west: {}, spare: {}}
workloads:
  chat:
    chain: [{routes: {east: 3, west: 1}}, {route: spare}]
    tune: {allow: [weights]}
`

func TestWeightsNeedConsentAndAGroupsBreakersAreOneKnob(t *testing.T) {
	for consent, reweighs := range map[string]bool{"weights": true, "reorder": true, "more_classes": false} {
		current, s := spaceOf(t, strings.Replace(groupPolicy, "weights", consent, 1))
		moved := false
		for _, p := range anywhere(t, s, 40) {
			group := p.Workloads[0].Chain[slices.IndexFunc(p.Workloads[0].Chain, func(s routing.Step) bool { return s.Route == "" })].Routes
			moved = moved || group[0].Weight != 3
			if group[0].Weight <= 0 || group[1].Weight <= 0 || !reflect.DeepEqual(p.Routes[0].Breakers, p.Routes[1].Breakers) || p.Routes[2].Breakers != nil {
				t.Fatalf("proposed\n%s", p.YAML())
			}
			testkit.Must(testkit.Must(known.Gateways.Parse("policy.yaml", []byte(groupPolicy))).EditedPolicy(current, p))
		}
		if moved != reweighs || current.Workloads[0].Chain[0].Routes[0].Weight != 3 {
			t.Errorf("with %s, weights move: %v", consent, moved)
		}
	}
}

func TestEditedFileMeansThePolicyAndKeepsItsComments(t *testing.T) {
	current, s := spaceOf(t, commentedPolicy)
	for _, p := range anywhere(t, s, 25) {
		text, err := testkit.Must(known.Gateways.Parse("policy.yaml", []byte(commentedPolicy))).EditedPolicy(current, p)
		testkit.Check(t, err)
		read, err := routing.ParsePolicy("edited.yaml", text)
		testkit.Check(t, err)
		if read.Hash() != p.Hash() {
			t.Fatalf("wrote\n%s\nfor\n%s", text, p.YAML())
		}
		for _, kept := range []string{"# Owned by the platform team.", "# the cheap one", "# first", "# agreed with finance", "output: 0.60"} {
			if !strings.Contains(string(text), kept) {
				t.Fatalf("%q is gone from\n%s", kept, text)
			}
		}
	}
}

func TestOneChangeIsOneLine(t *testing.T) {
	current, _ := spaceOf(t, commentedPolicy)
	p := current.Clone()
	p.Workloads[0].Chain[0].Timeout = 4500 * time.Millisecond
	text, err := testkit.Must(known.Gateways.Parse("policy.yaml", []byte(commentedPolicy))).EditedPolicy(current, p)
	testkit.Check(t, err)
	if want := strings.Replace(commentedPolicy, "timeout: 9s", "timeout: 4.5s", 1); string(text) != want {
		t.Errorf("got\n%s", text)
	}
}

func TestHeaderReplacesAnEarlierOne(t *testing.T) {
	for _, newline := range []string{"\n", "\r\n"} {
		own := "# mine" + newline + "version: 1" + newline
		first := File{Text: []byte(own)}.WithHeader([]string{HeaderStart + "old", "p99: 2 s"})
		second := File{Text: first}.WithHeader([]string{HeaderStart + "new"})
		if want := "# " + HeaderStart + "new" + newline + newline + own; string(second) != want {
			t.Errorf("got %q, want %q", second, want)
		}
	}
}
