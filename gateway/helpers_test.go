package gateway

import (
	"cmp"
	"strings"
	"testing"
	"time"

	"github.com/hindcast/hindcast/internal/rehearsal"
	"github.com/hindcast/hindcast/routing"
)

func mustParse(t *testing.T, text string) *Config {
	t.Helper()
	c, err := Parse("config", []byte(text))
	if err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	return c
}

// faults gives each model's replies in order, as words; the last repeats. A model that is not listed answers.
type faults map[string]string

// next returns the word for a model's n-th call, counted from 0.
func (f faults) next(model string, n int) string {
	words := strings.Fields(cmp.Or(f[model], "ok"))
	return words[min(n, len(words)-1)]
}

// replyTo returns the reply that a word stands for. Failures come at once.
func replyTo(word string, answerTime time.Duration) rehearsal.Reply {
	classes := map[string]routing.Class{
		"ok": routing.Accepted, "500": routing.Overload, "503": routing.Overload, "502": routing.Transport, "429": routing.RateLimit,
		"400": routing.InvalidRequest, "401": routing.Auth, "context": routing.Incompatible, "filter": routing.Refusal,
	}
	switch word {
	case "hang":
		return rehearsal.Reply{After: rehearsal.Hang}
	case "429+2s":
		return rehearsal.Reply{Result: routing.Result{Class: routing.RateLimit, HasRetryAfter: true, RetryAfter: 2 * time.Second}}
	case "ok":
		return rehearsal.Reply{After: answerTime}
	}
	class, known := classes[word]
	if !known {
		panic("unknown reply " + word)
	}
	return rehearsal.Reply{Result: routing.Result{Class: class}}
}

// run is what some requests did, sent one after another.
type run struct {
	// calls names the model of each call, with "|" between requests and "!" after one that failed.
	calls string
	took  time.Duration
}

func play(t *testing.T, p *routing.Policy, workload string, f faults, requests int, luck rehearsal.Luck, answerTime time.Duration) run {
	t.Helper()
	engine, err := routing.NewEngine(p, luck)
	if err != nil || p.WorkloadIndex(workload) < 0 {
		t.Fatalf("no engine for workload %q: %v\n%s", workload, err, p.YAML())
	}
	var words []string
	var now routing.Time
	made := map[string]int{}
	for i := range requests {
		if i > 0 {
			words = append(words, "|")
		}
		r := &rehearsal.Request{Arrival: now, Reply: func(a *routing.Running) rehearsal.Reply {
			model := p.Routes[a.Route].Model
			words = append(words, model)
			made[model]++
			return replyTo(f.next(model, made[model]-1), answerTime)
		}}
		r.Workload = p.WorkloadIndex(workload)
		if (rehearsal.Stage{Engine: engine}).Play(r); r.Verdict.Action == routing.Fail {
			words = append(words, "!")
		}
		now = r.DecidedAt
	}
	return run{strings.Join(words, " "), time.Duration(now)}
}

// story is a config, what its providers do, and the calls that must follow.
type story struct {
	name, config, ask string
	faults            faults
	want              string
}

func (s story) requests() int { return 1 + strings.Count(s.want, "|") }

// check plays a story on the imported config, and again after a round trip through the same gateway.
func (s story) check(t *testing.T) {
	t.Run(s.name, func(t *testing.T) {
		c := mustParse(t, s.config)
		if got := play(t, c.Policy, s.ask, s.faults, s.requests(), 0, 0).calls; got != s.want {
			t.Errorf("calls = %q, want %q\n%s", got, s.want, c.Policy.YAML())
		}
		e := checkRoundTrip(t, c)
		if got := play(t, e.Policy, s.ask, s.faults, s.requests(), 0, 0).calls; got != s.want {
			t.Errorf("after a round trip, calls = %q, want %q\n%s", got, s.want, e.Text)
		}
	})
}

// checkRoundTrip exports a config to its own gateway and expects every class of failure to play out as before.
func checkRoundTrip(t *testing.T, c *Config) *Exported {
	t.Helper()
	e, err := Export(c, c.Gateway)
	if err != nil {
		t.Fatal(err)
	}
	if len(e.Losses) > 0 {
		t.Errorf("a round trip lost %+v\n%s", e.Losses, e.Text)
	}
	for _, w := range c.Policy.Workloads {
		for _, word := range strings.Fields("503 502 429+2s hang 400 401 context filter") {
			f := faults{}
			for _, r := range c.Policy.Routes {
				f[r.Model] = word
			}
			for _, luck := range []rehearsal.Luck{0, 0.9} {
				if was, is := play(t, c.Policy, w.Name, f, 8, luck, 0), play(t, e.Policy, w.Name, f, 8, luck, 0); was != is {
					t.Errorf("%s under %s: %v became %v\n%s", w.Name, word, was, is, e.Text)
					return e
				}
			}
		}
	}
	return e
}
