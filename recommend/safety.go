package recommend

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/hindcast/hindcast/answer/explain"
	"github.com/hindcast/hindcast/gateway"
	"github.com/hindcast/hindcast/routing"
	"github.com/hindcast/hindcast/sim/experiment"
)

// safety holds the constraints that no figure of the log shows. They are slow to check, so only a candidate
// that is about to be chosen is screened, and what is found keeps others out. A nil safety passes all.
type safety struct {
	*search
	rules  []*rule
	faults []*fault
	// allowed holds, by knob, the lowest and the highest rung not known to be unsafe. banned counts their changes.
	allowed [][2]int
	banned  int
	// suspected holds the turns that have been checked alone.
	suspected map[turn]bool
	// bad holds, by workload, the values that were unsafe for it.
	bad []map[string]bool
}

// rule marks the workloads for which a deployed policy is less safe than the current one.
type rule struct {
	breaks func(*routing.Policy) ([]bool, error)
	memo[bool]
}

// guard makes the search refuse unsafe candidates. config is the file that they would be written to, or nil.
func (s *search) guard(config *gateway.Config) {
	s.guardBackoff()
	g := s.safety
	g.faults, g.rules = s.newFaults(), append(g.rules, &rule{breaks: s.addsFindings(config)})
	for _, f := range g.faults {
		g.rules = append(g.rules, &rule{breaks: f.harms})
	}
}

// guardBackoff is for a search that may give up time, and so protection, on purpose.
func (s *search) guardBackoff() {
	g := &safety{search: s, suspected: map[turn]bool{}, rules: []*rule{{breaks: s.capsUnderBase}}, bad: make([]map[string]bool, len(s.workloads))}
	if s.Log.Sampled() {
		g.rules = append(g.rules, &rule{breaks: s.outlastsStretches})
	}
	for _, k := range s.knobs {
		g.allowed = append(g.allowed, [2]int{0, len(k.values) - 1})
	}
	s.safety = g
}

// capsUnderBase finds a new backoff whose cap is under its base, unless the user's bounds ask for that.
func (s *search) capsUnderBase(p *routing.Policy) (broken []bool, _ error) {
	backoffs := func(w *routing.Workload) (odd []routing.Backoff) {
		for i := range w.Chain {
			rule := w.RetryFor(i)
			base := routing.Or(rule.Base, routing.DefaultBase)
			if asked := len(w.Tune.Cap) == 2 && w.Tune.Cap[1] < base; routing.Or(rule.Cap, routing.DefaultCap) < base && !asked {
				odd = append(odd, rule.Backoff())
			}
		}
		return odd
	}
	for _, w := range s.workloads {
		now := backoffs(&s.policy.Workloads[w.index])
		broken = append(broken, slices.ContainsFunc(backoffs(&p.Workloads[w.index]), func(b routing.Backoff) bool { return !slices.Contains(now, b) }))
	}
	return broken, nil
}

// outlastsStretches finds a new breaker or budget whose effect a sample's stretches are too short to show.
func (s *search) outlastsStretches(p *routing.Policy) (broken []bool, _ error) {
	for _, w := range s.workloads {
		now, then := &s.policy.Workloads[w.index], &p.Workloads[w.index]
		outlasts := func(route string) bool { return s.Outlasts(p, route) }
		broken = append(broken, slices.ContainsFunc(routesOf(then), outlasts) || then.Fallback.Budgeted() && !reflect.DeepEqual(then.Fallback, now.Fallback))
	}
	return broken, nil
}

// addsFindings returns the rule that explain finds no error or warning which it does not find now.
func (s *search) addsFindings(config *gateway.Config) func(*routing.Policy) ([]bool, error) {
	count := explain.Counter(explain.Question{
		Config: cmp.Or(config, &gateway.Config{Policy: s.policy}), Policy: s.policy, Trace: s.Log.Trace,
		Ignore: []explain.Kind{explain.StackedRetries}, // the log holds the old policy's attempts
	})
	now := count(s.Deploy(s.policy))
	return func(p *routing.Policy) (broken []bool, _ error) {
		more := map[string]bool{}
		for fault, n := range count(p) {
			more[fault.Workload] = more[fault.Workload] || n > now[fault]
		}
		for _, w := range s.workloads {
			broken = append(broken, more[w.name])
		}
		return broken, nil
	}
}

// check returns the workloads for which a candidate breaks any of some rules, and those rules.
func (g *safety) check(c candidate, rules []*rule) (unsafe []bool, broken []*rule) {
	if fresh := slices.DeleteFunc(slices.Clone(rules), func(r *rule) bool { return r.of[c] != nil }); len(fresh) > 0 && c != g.origin() && g.err == nil {
		if p := g.deployed(c); p != nil {
			_, err := experiment.Each(g.ctx, len(fresh), func(i int) (done struct{}, err error) {
				breaks, err := fresh[i].breaks(p)
				fresh[i].put(c, breaks)
				return done, err
			})
			g.failed(err)
		}
	}
	unsafe = make([]bool, len(g.workloads))
	for _, r := range rules {
		for w, breaks := range r.of[c] {
			unsafe[w] = unsafe[w] || breaks
		}
		if slices.Contains(r.of[c], true) {
			broken = append(broken, r)
		}
	}
	return unsafe, broken
}

func (g *safety) unsafe(c candidate) (workloads []bool) {
	if g != nil {
		workloads, _ = g.check(c, g.rules)
	}
	return workloads
}

// screen reports whether a candidate is safe. If not, it bans each of its changes that is unsafe even alone, and any larger one.
func (g *safety) screen(c candidate) (safe bool) {
	if g == nil {
		return true
	}
	unsafe, broken := g.check(c, g.rules)
	for w := range unsafe {
		if unsafe[w] && g.bad[w] == nil {
			g.bad[w] = map[string]bool{}
		}
		if unsafe[w] {
			g.bad[w][g.valuesFor(w, c)] = true
		}
	}
	var suspects []*move
	for _, t := range g.changed(c) {
		if k := &g.knobs[t.knob]; t.rung < k.current && k.cutAt > 0 && k.values[t.rung] >= k.cutAt {
			continue // its fault is that it never acts, which says nothing of shorter times
		}
		if !g.suspected[t] && slices.ContainsFunc(g.scopes[g.scopeOf[t.knob]], func(w int) bool { return unsafe[w] }) {
			suspects, g.suspected[t] = append(suspects, g.move(t)), true
		}
	}
	g.pack(g.origin(), suspects)
	for _, m := range suspects {
		alone, _ := g.check(m.probe, broken)
		if t := m.turns[0]; !g.bans(t.knob, t.rung) && slices.ContainsFunc(g.scopes[m.scope], func(w int) bool { return alone[w] }) {
			if g.banned++; t.rung < g.knobs[t.knob].current {
				g.allowed[t.knob][0] = t.rung + 1
			} else {
				g.allowed[t.knob][1] = t.rung - 1
			}
		}
	}
	return broken == nil
}

// refused reports whether a candidate gives a workload values that were found to be unsafe for it.
func (g *safety) refused(w int, c candidate) bool {
	return g != nil && g.bad[w] != nil && g.bad[w][g.valuesFor(w, c)]
}

func (g *safety) bans(knob, rung int) bool {
	return g != nil && (rung < g.allowed[knob][0] || rung > g.allowed[knob][1])
}

func (g *safety) banCount() int {
	if g == nil {
		return 0
	}
	return g.banned
}
