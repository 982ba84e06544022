package model

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hindcast/hindcast/internal/testkit"
	"github.com/hindcast/hindcast/routing"
)

// offered is a call to a made-up provider.
type offered struct {
	at            routing.Time
	input, output float64
	latency       time.Duration
	fails         bool
}

// burstyLog logs half an hour of about two calls a second, with bursts of three times that, whose mix of prompts
// keeps changing. refuses says which get a 429. One in thirty of the rest fails.
func burstyLog(seed uint64, refuses func(c offered, rng *rand.Rand) bool) *Trace {
	rng := rand.New(rand.NewPCG(seed, 7))
	t := &Trace{Groups: []Group{{Workload: "chat"}}, Routes: []string{"main"}}
	for second := 0.0; second < 1800; {
		burst, input, output := int(second/137), 1000.0, 300.0
		second += rng.ExpFloat64() / float64(2+4*(burst%2))
		if burst%4 == 1 {
			input, output = 2000, 200
		}
		c := offered{epoch.Add(Duration(float32(second * 1000))), math.Ceil(input * math.Exp(0.5*rng.NormFloat64())), math.Ceil(output * math.Exp(0.5*rng.NormFloat64())), 0, rng.IntN(30) == 0}
		c.latency = Duration(float32((200 + 10*c.output) * math.Exp(0.15*rng.NormFloat64())))
		a := Attempt{Class: routing.Accepted, LatencyMS: float32(Milliseconds(c.latency)), OutputTokens: float32(c.output), RetryAfterMS: unknown, CostUSD: unknown}
		if refuses(c, rng) {
			a.Class, a.LatencyMS, a.OutputTokens = routing.RateLimit, 50, unknown
		} else if c.fails {
			a.Class, a.LatencyMS, a.OutputTokens = routing.Overload, 50, unknown
		}
		t.Requests = append(t.Requests, Request{Arrival: c.at, LatencyMS: a.LatencyMS, InputTokens: float32(c.input), First: uint32(len(t.Attempts)), Count: 1, Outcome: a.Class})
		t.Attempts = append(t.Attempts, a)
	}
	return t
}

// enforce returns a provider that keeps to some terms.
func enforce(terms QuotaTerms) func(offered, *rand.Rand) bool {
	q := newQuota(terms)
	return func(c offered, _ *rand.Rand) bool {
		if !q.Take(c.at, c.input, c.output) {
			q.Refuse()
			return true
		}
		if c.fails {
			q.Settle(&Reply{Class: routing.Overload})
		}
		return false
	}
}

func fitStating(t *Trace, l routing.Limits) *Model {
	return testkit.Must(Fit(t, Options{Logged: &routing.Policy{Routes: []routing.Route{{Name: "main", Limits: l}}}}))
}

// refusedAgain replays a log of single calls, and returns how many its quota refuses as a multiple of the log's 429s.
func refusedAgain(m *Model, stated routing.Limits) float64 {
	facts, providers := m.Traffic().Routes[onMain], m.Providers(1, 0)
	q, refused, logged := newQuota(QuotaTerms{stated.Or(facts.Limits), facts.Metering}), 0, 0
	for i, a := range m.Traffic().Arrivals {
		var reply Reply
		providers.Answer(&Call{Request: i, At: a.At, Patience: 30 * time.Second, Previous: routing.Skipped}, &reply)
		if logged += index(m.trace.Requests[m.LoggedRequest(i)].Outcome == routing.RateLimit); q.Take(a.At, float64(a.InputTokens), reply.OutputTokens) {
			q.Settle(&reply)
			refused += index(reply.Class == routing.RateLimit)
		} else {
			q.Refuse()
			refused++
		}
	}
	return float64(refused) / float64(logged)
}

func requestQuota(perMinute float64, w routing.Window) routing.Limits {
	return routing.Limits{RequestsPerMinute: &perMinute, Window: w}
}

func tokenQuota(perMinute float64, w routing.Window) routing.Limits {
	return routing.Limits{TokensPerMinute: &perMinute, Window: w}
}

func TestQuotaIsFoundWhateverIsStated(t *testing.T) {
	for name, truth := range map[string]QuotaTerms{
		"requests, bucket":    {Limits: routing.Limits{RequestsPerMinute: new(240.0), Burst: new(40.0)}},
		"requests, minute":    {Limits: requestQuota(250, routing.Minute)},
		"requests, sliding":   {Limits: requestQuota(250, routing.Sliding)},
		"tokens, bucket":      {Limits: tokenQuota(320_000, routing.Bucket)},
		"tokens, minute":      {Limits: tokenQuota(400_000, routing.Minute)},
		"tokens, sliding":     {Limits: tokenQuota(400_000, routing.Sliding)},
		"both, minute":        {Limits: requestQuota(280, routing.Minute).Or(tokenQuota(500_000, 0))},
		"both, sliding":       {Limits: requestQuota(280, routing.Sliding).Or(tokenQuota(500_000, 0))},
		"both, bucket":        {Limits: routing.Limits{RequestsPerMinute: new(280.0), Burst: new(30.0), TokensPerMinute: new(420_000.0)}},
		"rejects count":       {Limits: routing.Limits{RequestsPerMinute: new(300.0), Window: routing.Sliding, RejectsCount: true}},
		"clock is off":        {tokenQuota(400_000, routing.Minute), Metering{minuteStart: 23400 * time.Millisecond}},
		"failures are free":   {tokenQuota(400_000, routing.Minute), Metering{freeFailures: true, outputLater: true}},
		"output weighs five":  {tokenQuota(700_000, routing.Minute), Metering{tokenWeights: tokenWeights{outputExtra: 4}}},
		"only output counts":  {tokenQuota(70_000, routing.Sliding), Metering{tokenWeights: tokenWeights{inputExtra: -1}, outputLater: true}},
		"max_tokens reserved": {tokenQuota(900_000, routing.Sliding), Metering{tokenWeights: tokenWeights{outputExtra: -1, perCall: 2000}}},
	} {
		t.Run(name, func(t *testing.T) {
			log := burstyLog(1, enforce(truth))
			partly := routing.Limits{RequestsPerMinute: truth.RequestsPerMinute}
			if !partly.Stated() {
				partly.TokensPerMinute = truth.TokensPerMinute
			}
			for _, stated := range []routing.Limits{{}, partly, truth.Limits} {
				m := fitStating(log, stated)
				got := QuotaTerms{Limits: stated.Or(m.Traffic().Routes[onMain].Limits)}
				what := fmt.Sprintf("stating %s gave %s %q:", QuotaTerms{Limits: stated}.text(), got.text(), m.Warnings)
				if got.Window.String() != truth.Window.String() || !stated.Stated() && !strings.Contains(strings.Join(m.Warnings.Texts(), ""), "limits: "+got.text()) {
					t.Fatal(what, "wrong window, or no offer")
				}
				for kind := range 2 {
					within(t, what+" rate", routing.Or(got.rate(kind), 1)/routing.Or(truth.rate(kind), 1), 0.98, 1.02)
				}
				within(t, what+" refusals", refusedAgain(m, stated), 0.95, 1.05)
				if stated == truth.Limits && len(m.Warnings) != index(truth.tokenWeights != tokenWeights{}) {
					t.Error(what, "wrong warnings")
				}
			}
		})
	}
}

func TestOther429sAreNoQuota(t *testing.T) {
	for name, provider := range map[string]func() func(offered, *rand.Rand) bool{
		"scattered": func() func(offered, *rand.Rand) bool {
			return func(_ offered, rng *rand.Rand) bool { return rng.IntN(20) == 0 }
		},
		"incidents": func() func(offered, *rand.Rand) bool {
			var from, to routing.Time
			var share float64
			return func(c offered, rng *rand.Rand) bool {
				if c.at >= to {
					from, share = c.at.Add(time.Duration(rng.IntN(500))*time.Second), min(0.2+rng.Float64(), 1)
					to = from.Add(time.Duration(10+rng.IntN(200)) * time.Second)
				}
				return c.at >= from && rng.Float64() < share
			}
		},
		"calls at once": func() func(offered, *rand.Rand) bool {
			var ends []routing.Time
			return func(c offered, _ *rand.Rand) bool {
				if ends = slices.DeleteFunc(ends, func(end routing.Time) bool { return end <= c.at }); len(ends) >= 14 {
					return true
				}
				if !c.fails {
					ends = append(ends, c.at.Add(c.latency))
				}
				return false
			}
		},
	} {
		for seed := range uint64(3) {
			if m := fitStating(burstyLog(seed, provider()), routing.Limits{}); m.Traffic().Routes[onMain].Limits.Stated() {
				t.Errorf("%s, seed %d: %q", name, seed, m.Warnings)
			}
		}
	}
}

func TestQuotaIsFoundBesideAnIncident(t *testing.T) {
	quota := enforce(QuotaTerms{Limits: tokenQuota(600_000, routing.Sliding)})
	m := fitStating(burstyLog(2, func(c offered, rng *rand.Rand) bool {
		return c.at.Sub(epoch) > 14*time.Minute && c.at.Sub(epoch) < 20*time.Minute && rng.IntN(10) > 0 || quota(c, rng)
	}), routing.Limits{})
	if len(m.Warnings) != 1 || !strings.Contains(m.Warnings[0].Text, "{tokens_per_minute: 600000, window: sliding}") || len(m.Incidents()) != 1 {
		t.Errorf("warnings %q, incidents %+v", m.Warnings, m.Incidents())
	}
}

func TestCallsThatHungInAnOutageMayBeFree(t *testing.T) {
	for _, free := range []bool{false, true} {
		quota, hung := enforce(QuotaTerms{Limits: tokenQuota(400_000, routing.Minute)}), map[routing.Time]bool{}
		log := burstyLog(5, func(c offered, rng *rand.Rand) bool {
			hung[c.at] = c.at.Sub(epoch) > 11*time.Minute && c.at.Sub(epoch) < 14*time.Minute && rng.IntN(2) == 0
			return (!free || !hung[c.at]) && quota(c, rng)
		})
		for i, r := range log.Requests {
			if a := &log.Attempts[i]; hung[r.Arrival] && a.Class != routing.RateLimit {
				a.Class, a.Flags, a.LatencyMS, a.OutputTokens = routing.Timeout, Cut, 30_000, unknown
			}
		}
		m := fitStating(log, routing.Limits{})
		if got := m.Traffic().Routes[onMain].Metering.freeHangs != nil; got != free {
			t.Errorf("free = %v, want %v", got, free)
		}
		within(t, "refusals", refusedAgain(m, routing.Limits{}), 0.95, 1.05)
	}
}

func TestLoggedRefusalKeepsItsLatency(t *testing.T) {
	log := burstyLog(6, enforce(QuotaTerms{Limits: tokenQuota(400_000, routing.Minute)}))
	i := slices.IndexFunc(log.Attempts, func(a Attempt) bool { return a.Class == routing.RateLimit })
	log.Attempts[i].LatencyMS = 200
	facts, r := fitStating(log, tokenQuota(400_000, routing.Minute)).Traffic().Routes[onMain], log.Requests[i]
	if same, other := facts.RefusalLatencyOf(r.Arrival, r.InputTokens), facts.RefusalLatencyOf(r.Arrival, 1); same != 200*time.Millisecond || other != 50*time.Millisecond {
		t.Errorf("the logged call takes %v, and another %v", same, other)
	}
}

func TestStatedQuotaThatDisagreesWithTheLog(t *testing.T) {
	log := burstyLog(3, enforce(QuotaTerms{Limits: tokenQuota(400_000, routing.Minute)}))
	m := fitStating(log, tokenQuota(300_000, 0))
	if !strings.Contains(strings.Join(m.Warnings.Texts(), ""), "calls let through") || refusedAgain(m, tokenQuota(300_000, 0)) < 1.2 {
		t.Errorf("a low quota gave %q", m.Warnings)
	}

	m = fitStating(log, tokenQuota(500_000, 0))
	if len(m.Warnings) != 1 || !strings.Contains(m.Warnings[0].Text, "start at 80%") {
		t.Errorf("a shared quota gave %q", m.Warnings)
	}
	within(t, "refusals under a shared quota", refusedAgain(m, tokenQuota(500_000, 0)), 0.95, 1.05)

	m = testkit.Must(Fit(log, Options{Routes: []routing.Route{{Name: "main", Limits: tokenQuota(500_000, 0)}}}))
	if facts := m.Traffic().Routes[onMain]; facts.Metering.withheld != (usage{}) || *facts.Limits.TokensPerMinute != 500_000 {
		t.Errorf("a candidate's quota became %+v", facts)
	}
}

func TestRoughQuotaGivesBackTheLog(t *testing.T) {
	// Other clients, which the log does not show, make one call in five.
	for _, window := range []routing.Window{routing.Bucket, routing.Minute, routing.Sliding} {
		quota := enforce(QuotaTerms{Limits: tokenQuota(450_000, window)})
		m := fitStating(burstyLog(4, func(c offered, rng *rand.Rand) bool {
			if rng.IntN(4) == 0 {
				quota(c, rng)
			}
			return quota(c, rng)
		}), routing.Limits{})
		within(t, fmt.Sprint(window, m.Warnings), refusedAgain(m, routing.Limits{}), 0.9, 1.1)
	}
}

func TestRetryAfterIsAsTheProviderGivesIt(t *testing.T) {
	for name, c := range map[string]struct {
		loggedMS, retryMS float32
		want              *time.Duration
	}{
		"until it fits":        {7000, 7000, nil},
		"always the same":      {60_000, 60_000, new(time.Minute)},
		"not logged, but kept": {unknown, 7100, nil},
		"none":                 {unknown, 500, new(time.Duration)},
	} {
		log := &Trace{Requests: []Request{{Count: 2}}, Attempts: []Attempt{{RetryAfterMS: c.loggedMS}, {StartMS: c.retryMS}}}
		var hints hintTally
		for range fewRefusals {
			hints.add(log, call{}, 7*time.Second)
		}
		if got := hints.fixed(); routing.Or(got, -1) != routing.Or(c.want, -1) {
			t.Errorf("%s: %v", name, routing.Or(got, -1))
		}
	}
}

func TestQuotaIsInferredFromASampleOfTheSuccesses(t *testing.T) {
	full := burstyLog(7, enforce(QuotaTerms{Limits: routing.Limits{RequestsPerMinute: new(240.0), Burst: new(40.0)}}))
	log, rng := &Trace{Groups: full.Groups, Routes: full.Routes, Attempts: []Attempt{}}, rand.New(rand.NewPCG(1, 2))
	for i, r := range full.Requests {
		if weight := 1 + 3*index(r.Outcome == routing.Accepted); rng.IntN(weight) == 0 {
			r.First = uint32(len(log.Attempts))
			log.Requests, log.Attempts, log.Weight = append(log.Requests, r), append(log.Attempts, full.Attempts[i]), append(log.Weight, float32(weight))
		}
	}
	m := fitStating(log, routing.Limits{})
	// A sample does not tell a lower rate with a larger burst from the true pair.
	if m.Traffic().Routes[onMain].Limits.Burst == nil {
		t.Errorf("no bucket of requests in %q", m.Warnings)
	}
	within(t, "refusals", refusedAgain(m, routing.Limits{}), 0.95, 1.05)
}

func TestRoutesOfAPoolShareWhatIsFitted(t *testing.T) {
	log := burstyLog(8, enforce(QuotaTerms{tokenQuota(400_000, routing.Minute), Metering{minuteStart: 10 * time.Second}}))
	log.Routes = append(log.Routes, "backup")
	for i := range log.Attempts {
		log.Attempts[i].Route = uint16(i % 2)
	}
	m := testkit.Must(Fit(log, Options{Logged: &routing.Policy{Routes: []routing.Route{
		{Name: "main", Limits: routing.Limits{Pool: "account"}},
		{Name: "backup", Limits: routing.Limits{Pool: "account", TokensPerMinute: new(400_000.0)}},
	}}}))
	for _, facts := range m.Traffic().Routes {
		if facts.Limits.Window != routing.Minute || len(m.Warnings) > 0 {
			t.Errorf("%s has the window %s, with %q", facts.Name, facts.Limits.Window, m.Warnings)
		}
		within(t, "the minute's start", facts.Metering.minuteStart.Seconds(), 9.8, 10.2)
	}
}
