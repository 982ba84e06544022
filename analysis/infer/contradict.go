package infer

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/analysis/trace"
	"github.com/hindcast/hindcast/internal/phrase"
	"github.com/hindcast/hindcast/internal/yamlfile"
	"github.com/hindcast/hindcast/routing"
)

// rule is one thing that a policy implies of its log.
type rule struct {
	// tolerated is the share of cases that may break it. It is high where
	// deadlines, budgets and breakers, which the check does not follow, make honest exceptions.
	tolerated float64
	// check says whether the move puts the rule to the test, and whether it breaks it.
	check func(w *routing.Workload, m *move) (tested, broken bool)
	// complaint describes the broken cases, from the first. It follows their number.
	complaint func(w *routing.Workload, m *move, route string) string
}

// leastBreaches keeps a stray row or two from raising an alarm.
const leastBreaches = 3

func show(ms float64) string { return yamlfile.FormatDuration(rounded(ms, clockTolerance)) }

// unhurried reports whether the move ended with time to spare for whatever the policy does next.
func unhurried(w *routing.Workload, m *move) bool {
	return (w.Contract.Deadline == 0 || 2*trace.Duration(m.endMS()) < w.Contract.Deadline) && (w.MaxAttempts == 0 || m.number+1 < w.MaxAttempts)
}

// firstTokenLimit returns how long a step waits for a stream to begin, where that differs from its timeout. Else it is 0.
func firstTokenLimit(s *routing.Step) time.Duration {
	if s.UntilFirstToken && s.Timeout > 0 {
		return min(s.Timeout, cmp.Or(s.FirstTokenTimeout, s.Timeout))
	}
	return s.FirstTokenTimeout
}

const stacked = "; another layer, such as an SDK, may be retrying too"

// rules come with the most telling first, since one wrong setting breaks several.
var rules = []rule{
	{0.5, func(_ *routing.Workload, m *move) (bool, bool) { return m.number == 0 && !m.vetoable, m.step > 0 },
		func(_ *routing.Workload, _ *move, route string) string {
			return fmt.Sprintf("requests began on %q, which the chain does not put first", route)
		}},
	{0.001, func(w *routing.Workload, m *move) (bool, bool) { return w.Hedge == nil, m.hedge },
		func(*routing.Workload, *move, string) string {
			return "attempts ran beside another, but the policy does not hedge"
		}},
	{0, func(w *routing.Workload, m *move) (bool, bool) {
		return w.Chain[m.step].Failovers == 0, m.nth == trace.MostAttempts(&w.Chain[m.step])
	},
		func(w *routing.Workload, m *move, route string) string {
			return fmt.Sprintf("requests made more attempts on %q than the %d that the policy allows", route, trace.MostAttempts(&w.Chain[m.step])) + stacked
		}},
	{0, func(w *routing.Workload, m *move) (bool, bool) { return w.MaxAttempts > 0, m.number == w.MaxAttempts },
		func(w *routing.Workload, _ *move, _ string) string {
			return fmt.Sprintf("requests made more attempts in all than the %d that the policy allows", w.MaxAttempts) + stacked
		}},
	{0.0002, func(w *routing.Workload, m *move) (bool, bool) {
		return w.Chain[m.step].Timeout > 0 && (!w.Chain[m.step].UntilFirstToken || !m.request.Stream), trace.Exceeds(m.latencyMS(), w.Chain[m.step].Timeout)
	}, func(w *routing.Workload, m *move, route string) string {
		return fmt.Sprintf("attempts outlasted their timeout, such as %s against %s on %q", show(m.latencyMS()), w.Chain[m.step].Timeout, route)
	}},
	{0.0002, func(w *routing.Workload, m *move) (bool, bool) {
		limit := firstTokenLimit(&w.Chain[m.step])
		return limit > 0 && m.request.Stream && trace.Known(m.ttftMS), trace.Exceeds(m.ttftMS, limit)
	}, func(w *routing.Workload, m *move, route string) string {
		return fmt.Sprintf("streams gave their first token after their timeout, such as %s against %s on %q", show(m.ttftMS), firstTokenLimit(&w.Chain[m.step]), route)
	}},
	{0.0002, func(w *routing.Workload, m *move) (bool, bool) {
		return w.Contract.Deadline > 0 && m.next == nil, trace.Exceeds(m.endMS()-m.tickMS, w.Contract.Deadline)
	}, func(w *routing.Workload, m *move, _ string) string {
		return fmt.Sprintf("requests outlasted the deadline, such as %s against %s", show(m.endMS()), w.Contract.Deadline)
	}},
	{0.2, func(w *routing.Workload, m *move) (bool, bool) {
		s, never := &w.Chain[m.step], time.Duration(math.MaxInt64)
		limit := min(cmp.Or(s.Timeout, never), cmp.Or(s.FirstTokenTimeout, never), cmp.Or(w.Contract.Deadline-w.Contract.Reserve, never)-trace.Duration(float64(m.StartMS)+m.tickMS))
		return m.timedOut() && !m.ownDeadline, m.latencyMS() < 0.9*model.Milliseconds(limit)
	}, func(_ *routing.Workload, m *move, route string) string {
		return fmt.Sprintf("attempts were cut sooner than the policy would, such as after %s on %q", show(m.latencyMS()), route)
	}},
	{0.01, func(w *routing.Workload, m *move) (bool, bool) {
		return m.retried && m.nth < w.Chain[m.step].Retries && w.Chain[m.step].Failovers == 0, !w.RetryFor(m.step).On().Has(m.Class)
	}, func(_ *routing.Workload, m *move, _ string) string {
		return fmt.Sprintf("retries followed an outcome that the policy does not retry, such as %s", m.Class)
	}},
	{0.01, func(w *routing.Workload, m *move) (bool, bool) { return m.fellBack, !w.Fallback.On().Has(m.Class) },
		func(_ *routing.Workload, m *move, _ string) string {
			return fmt.Sprintf("fallbacks followed an outcome that the policy does not fall back on, such as %s", m.Class)
		}},
	{0.3, func(w *routing.Workload, m *move) (bool, bool) {
		retry := w.RetryFor(m.step)
		due := retry.On().Has(m.Class) && m.nth < w.Chain[m.step].Retries && retry.Budget == nil && w.Chain[m.step].MinBudget == 0 &&
			w.Chain[m.step].RetriesByClass == nil
		return due && !m.overlapping && !m.vetoable && unhurried(w, m), !m.retried
	}, func(_ *routing.Workload, m *move, route string) string {
		return fmt.Sprintf("failures that the policy retries were not retried, such as %s on %q", m.Class, route)
	}},
	{0.5, func(w *routing.Workload, m *move) (bool, bool) {
		due := w.Fallback.On().Has(m.Class) && m.step+1 < len(w.Chain) && w.Chain[m.step+1].OnlyOn == nil && w.Chain[m.step+1].MinBudget == 0
		return due && !m.retried && !m.overlapping && !m.vetoable && unhurried(w, m), m.next == nil
	}, func(_ *routing.Workload, m *move, route string) string {
		return fmt.Sprintf("failures that the policy falls back on ended their request, such as %s on %q", m.Class, route)
	}},
	{0.2, func(w *routing.Workload, m *move) (bool, bool) {
		if !m.retried || !trace.Known(m.waitMS()) || m.Class == routing.RateLimit && !trace.Known(float64(m.RetryAfterMS)) { // it may have had a hint that was not logged
			return false, false
		}
		backoff := w.RetryFor(m.step).Backoff()
		shortest, longest := backoff.Wait(m.nth, result(m.Attempt), 0), backoff.Wait(m.nth, result(m.Attempt), 1)
		return true, trace.Exceeds(m.waitMS()-m.tickMS, longest) || trace.Exceeds(model.Milliseconds(shortest), trace.Duration(m.waitMS()+m.tickMS))
	}, func(_ *routing.Workload, m *move, _ string) string {
		return fmt.Sprintf("retries waited for a time that the policy's backoff cannot give, such as %s", show(m.waitMS()))
	}},
	{0.5, func(w *routing.Workload, m *move) (bool, bool) {
		slow := w.Hedge != nil && m.number == 0 && m.step+1 < len(w.Chain) && trace.Exceeds(m.latencyMS(), *w.Hedge.After)
		return slow && !m.request.Stream && !m.vetoable, !m.overlapping
	}, func(w *routing.Workload, _ *move, _ string) string {
		return fmt.Sprintf("first attempts ran past %s without the policy's hedge", *w.Hedge.After)
	}},
}

// Contradictions lists the ways in which the log is not what the policy would have written: all of them, and those that concern each workload.
func Contradictions(log *trace.Log, p *routing.Policy) (all []string, byWorkload map[string][]string) {
	own := make([][]string, len(p.Workloads))
	for i, requests := range requestsByWorkload(log, p) {
		own[i] = checkWorkload(log, p, &p.Workloads[i], requests)
		for _, text := range own[i] {
			all = append(all, fmt.Sprintf("in %q, %s", p.Workloads[i].Name, text))
		}
	}
	for route := range p.Routes {
		text := cmp.Or(checkCaps(log, p, route), checkBreakers(log, p, route))
		if text == "" {
			continue
		}
		all = append(all, text)
		for i := range p.Workloads {
			if trace.StepOf(&p.Workloads[i], p.Routes[route].Name, 0) >= 0 {
				own[i] = append(own[i], text)
			}
		}
	}
	if log.Overfolded >= leastBreaches {
		all = append(all, fmt.Sprintf("%d rows count more calls than the policy allows", log.Overfolded)+stacked)
	}
	byWorkload = map[string][]string{}
	for _, g := range log.Trace.Groups {
		if i := p.MatchWorkload(g.Field); i >= 0 && own[i] != nil {
			byWorkload[g.Workload] = own[i]
		}
	}
	return all, byWorkload
}

func checkWorkload(log *trace.Log, p *routing.Policy, w *routing.Workload, requests []int32) []string {
	cases, examples := make([]odds, len(rules)), make([]move, len(rules))
	strangers, strays := map[string]bool{}, 0
	vetoable := canVeto(p, w)
	eachMove(log, w, requests, func(m *move) {
		if m.step < 0 {
			strangers[log.Routes[m.Route].Name] = true
			strays++
			return
		}
		m.ownDeadline = log.Trace.DeadlineMS != nil && trace.Known(float64(log.Trace.DeadlineMS[m.index]))
		m.vetoable = vetoable || m.ownDeadline || m.request.Stream && m.ttftMS > 0 // nothing follows content that has gone out
		for i := range rules {
			if tested, broken := rules[i].check(w, m); tested {
				if cases[i].count(broken); broken && cases[i].did == 1 {
					examples[i] = *m
				}
			}
		}
	})
	var found []string
	if strays > 0 {
		found = append(found, fmt.Sprintf("%d attempts went to %s, outside the chain", strays, phrase.List(strangers)))
	}
	for i, rule := range rules {
		if m := &examples[i]; cases[i].did >= leastBreaches && cases[i].share() > rule.tolerated {
			found = append(found, fmt.Sprintf("%d %s", cases[i].did, rule.complaint(w, m, log.Routes[m.Route].Name)))
		}
	}
	return found
}

// canVeto reports whether a breaker, a cap, a money limit or the contract may stop an attempt that the workload would otherwise make.
func canVeto(p *routing.Policy, w *routing.Workload) bool {
	if cmp.Or(w.Contract.MaxCostUSD, w.Fallback.MaxPriceMultiple, w.Fallback.HourlyBudgetUSD, w.Fallback.DailyBudgetUSD) != nil {
		return true
	}
	return slices.ContainsFunc(p.Routes, func(r routing.Route) bool {
		return trace.StepOf(w, r.Name, 0) >= 0 && (len(r.Breakers) > 0 || turnsAway(&r) || w.Contract.Breach(&r) != "")
	})
}

// turnsAway reports whether a cap may keep a request from the route for good.
func turnsAway(r *routing.Route) bool {
	return slices.ContainsFunc(r.Caps, func(c routing.Cap) bool { return c.Then != routing.WaitForPlace })
}

// checkBreakers compares when requests skipped a route with when its breakers would have been open.
func checkBreakers(log *trace.Log, p *routing.Policy, route int) string {
	const enough = 20
	r := &p.Routes[route]
	g := gateLogOf(log, p, route)
	if len(r.Breakers) == 0 {
		ruledOut := slices.ContainsFunc(p.Workloads, func(w routing.Workload) bool {
			return w.Chain[0].Route == r.Name && (w.Contract.MaxCostUSD != nil || w.Contract.Breach(r) != "")
		})
		if g.skipped < enough || ruledOut || turnsAway(r) {
			return ""
		}
		return fmt.Sprintf("%d requests skipped %q, which has no breaker that explains it", g.skipped, r.Name)
	}
	// A sample, or a log that does not say which replica took a request, lacks what each breaker saw.
	if log.Trace.Weight != nil || p.Replicas > 1 && log.Trace.Instance == nil {
		return ""
	}
	switch explained, barred := g.try(r.Breakers); {
	case barred >= enough && barred > 2*explained:
		return fmt.Sprintf("%d requests called %q while its breaker would have been open", barred, r.Name)
	case g.skipped >= enough && 4*explained < g.skipped && !turnsAway(r):
		return fmt.Sprintf("%d requests skipped %q while its breaker would have been closed", g.skipped-explained, r.Name)
	}
	return ""
}
