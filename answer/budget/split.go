package budget

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/internal/yamledit"
	"github.com/hindcast/hindcast/routing"
	"go.yaml.in/yaml/v3"
)

// split is one way to share out a deadline. The zero value changes nothing.
type split struct {
	// patience is the share of good answers that a step waits for before it moves on. 0 keeps its timeout.
	patience float64
	// doubled gives every step twice its timeout, for targets that the current ones put out of reach.
	doubled bool
	retry   *retryPlan
}

// retryPlan is the first step's retries, whose waits may add up to a multiple of its median answer.
type retryPlan struct {
	retries int
	waits   float64
}

const sameRetries = -1

// splits are few, and cut at most one good answer in ten: finding the best policy is the recommender's job.
func splits() []split {
	all := []split{{}}
	for _, retry := range []*retryPlan{{sameRetries, 1}, {0, 0}, {1, 0.25}, {3, 1}} {
		for _, patience := range []float64{0, 0.999, 0.995, 0.99, 0.975, 0.95, 0.9} {
			all = append(all, split{patience: patience, retry: retry})
		}
	}
	return append(all, split{doubled: true})
}

// apply writes a split and a deadline into a copy of the subject's rules.
func (w *subject) apply(rules *routing.Workload, s split, deadline time.Duration) {
	rules.Contract.Deadline, rules.Contract.Reserve = deadline, w.reserve
	tune := rules.Tune
	for i := range rules.Chain {
		step := &rules.Chain[i]
		set := func(key string, setting *time.Duration, bounds []time.Duration, d time.Duration) {
			if d > 0 && !tune.Locks(key) {
				*setting = within(d, bounds)
			}
		}
		switch {
		case s.doubled:
			set("timeout", &step.Timeout, tune.Timeout, 2*step.Timeout)
			set("first_token_timeout", &step.FirstTokenTimeout, tune.FirstTokenTimeout, 2*step.FirstTokenTimeout)
		case s.patience == 0 || !outlivesTimeout(rules, i):
		case w.streams:
			// Cutting a stream that has begun fails the request, so only the wait for its first token is shortened.
			set("first_token_timeout", &step.FirstTokenTimeout, tune.FirstTokenTimeout, roundUp(w.waitAt(i, s.patience, true)))
		default:
			set("timeout", &step.Timeout, tune.Timeout, roundUp(w.waitAt(i, s.patience, false)))
		}
	}
	if s.retry != nil {
		w.applyRetries(rules, *s.retry)
	}
}

func (w *subject) applyRetries(rules *routing.Workload, plan retryPlan) {
	first, tune := &rules.Chain[0], rules.Tune
	if plan.retries != sameRetries && !tune.Locks("retries") {
		first.Retries = within(plan.retries, tune.Retries)
	}
	budget := within(roundUp(time.Duration(plan.waits*float64(w.waitAt(0, 0.5, false)))), tune.Budget)
	if first.Retries == 0 || budget == 0 || tune.Locks("budget") || plan.retries == sameRetries && longestWaits(rules) <= budget {
		return
	}
	rule := &rules.Retry
	if first.Retry != nil {
		rule = new(*first.Retry)
		first.Retry = rule
	}
	rule.Budget = &budget
}

func within[T cmp.Ordered](x T, bounds []T) T {
	if len(bounds) != 2 {
		return x
	}
	return min(max(x, bounds[0]), bounds[1])
}

// outlivesTimeout reports whether a request goes on after a timeout on step i. If not, a shorter one can only fail it.
func outlivesTimeout(rules *routing.Workload, i int) bool {
	return i+1 < len(rules.Chain) && rules.Fallback.On().Has(routing.Timeout) ||
		rules.Chain[i].Retries > 0 && rules.RetryFor(i).On().Has(routing.Timeout)
}

func (a *answers) list(firstToken bool) []answer {
	if firstToken {
		return a.streamed
	}
	return a.good
}

// waitAt returns a quantile of the good answers on a step's slowest route.
func (w *subject) waitAt(step int, level float64, firstToken bool) (d time.Duration) {
	for _, a := range w.answers {
		if a.step == step {
			d = max(d, waitAt(a.list(firstToken), level))
		}
	}
	return d
}

// fits returns the share of good answers that take no longer than d, on the step's route where that is least.
func (w *subject) fits(step int, d time.Duration, firstToken bool) figure.Number {
	var shares []float64
	for _, a := range w.answers {
		if list := a.list(firstToken); a.step == step && len(list) > 0 {
			shares = append(shares, 1-float64(len(slowerThan(list, d)))/float64(len(list)))
		}
	}
	if shares == nil {
		return orUnknown(0)
	}
	return figure.Number(slices.Min(shares))
}

// Part is a piece of the deadline, on the slowest path through the chain: a
// request that waits out its backoff, and whose primary then runs into its timeout.
type Part struct {
	// Name is primary, first token, backoff, fallback, retry or reserve.
	Name   string        `json:"name"`
	Routes []string      `json:"routes"`
	MS     figure.Number `json:"ms"`
	// Fits is the share of the route's good answers that this is long enough for.
	Fits figure.Number `json:"good_answers_that_fit"`
}

func (w *subject) parts(rules *routing.Workload) (parts []Part) {
	const noStep = -1
	left := rules.Contract.Deadline - rules.Contract.Reserve
	add := func(name string, step int, d time.Duration) {
		d = min(d, left)
		left -= d
		p := Part{Name: name, Routes: []string{}, MS: figure.Number(model.Milliseconds(d)), Fits: figure.Number(math.NaN())}
		if step != noStep {
			for _, m := range rules.Chain[step].Members() {
				p.Routes = append(p.Routes, m.Route)
			}
			p.Fits = w.fits(step, d, name == "first token")
		}
		parts = append(parts, p)
	}
	first, last := &rules.Chain[0], len(rules.Chain)-1
	switch {
	case !outlivesTimeout(rules, 0):
		add("primary", 0, left)
	case w.streams && first.FirstTokenTimeout > 0:
		add("first token", 0, first.FirstTokenTimeout)
	default:
		add("primary", 0, cmp.Or(first.Timeout, left))
	}
	add("backoff", noStep, longestWaits(rules))
	for i := 1; i < last; i++ {
		add("fallback", i, cmp.Or(rules.Chain[i].Timeout, left))
	}
	if last > 0 {
		add("fallback", last, left)
	} else if left > 0 {
		add("retry", 0, left)
	}
	left = rules.Contract.Reserve
	add("reserve", noStep, left)
	return parts
}

// longestWaits returns the most that the first step's backoff adds up to. Only a retry budget bounds a provider's Retry-After.
func longestWaits(rules *routing.Workload) (total time.Duration) {
	rule := rules.RetryFor(0)
	if rules.Chain[0].Retries > 0 && rule.Budget != nil {
		return *rule.Budget
	}
	backoff := rule.Backoff()
	for i := range rules.Chain[0].Retries {
		total += backoff.Wait(i, routing.Result{}, 1)
	}
	return total
}

// Setting is a key of the workload that the plan changes. Values are as in a policy file, or "off".
type Setting struct {
	Key       string `json:"key"`
	Current   string `json:"current"`
	Suggested string `json:"suggested"`
}

func settings(before, after *routing.Workload) []Setting {
	list := []Setting{}
	changes, _ := yamledit.Diff(before, after) // a workload that was read can be written
	for _, c := range changes {
		absent := yaml.Node{Value: "off"}
		if c.Path[len(c.Path)-1] == "retries" {
			absent.Value = "0"
		}
		list = append(list, Setting{strings.Join(c.Path, "."), routing.Or(c.From, absent).Value, routing.Or(c.To, absent).Value})
	}
	return list
}
