package sim_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/routing"
	"github.com/hindcast/hindcast/sim"
)

func TestAReplayCutsAsTheEngineSays(t *testing.T) {
	const long = 15 * time.Minute
	for name, c := range map[string]struct {
		main     model.Reply
		deadline time.Duration // the first request's own
		want     string
	}{
		"a caller's short deadline": {answer(time.Second, 1), 50 * time.Millisecond, "main cancelled 50ms, timeout, main accepted 1s, accepted"},
		"a hang":                    {model.Reply{Latency: model.Hang, InferredUpTo: model.Hang}, 0, "main ambiguous 10m0s, ambiguous, main ambiguous 10m0s, ambiguous"},
		"longer than any logged":    {model.Reply{Latency: long, InferredUpTo: time.Minute}, 0, "main ambiguous 10m0s, ambiguous, main ambiguous 10m0s, ambiguous"},
		"as long as in the log":     {model.Reply{Latency: long, ReplayedUpTo: model.Hang}, 0, "main accepted 15m0s, accepted, main accepted 15m0s, accepted"},
		"a long stream":             {model.Reply{Latency: long, TTFT: time.Second}, 0, "main accepted 15m0s, accepted, main accepted 15m0s, accepted"},
		"a stream that stalls":      {model.Reply{Latency: model.Hang, TTFT: time.Second}, 0, "main timeout 5m1s, timeout, backup accepted 1s, accepted"},
	} {
		source := newScript(2, time.Hour, c.main, answer(time.Second, 1))
		source.traffic.Deadline, source.traffic.Arrivals[0].Stream, source.traffic.Arrivals[1].Stream = []time.Duration{c.deadline, 0}, true, true
		policy := policyOf(t, "breakers: [{consecutive_failures: 1, open_for: 2h}]", "chain: [{route: main}, {route: backup}]")
		var story []string
		_, err := sim.NewReplayer(source).Run(policy, sim.RunOptions{Hooks: &sim.Hooks{
			Attempt: func(e *sim.AttemptEvent) {
				story = append(story, fmt.Sprint(policy.Routes[e.Route].Name, " ", e.Class, " ", e.End.Sub(e.Start)))
				if e.Abandoned != slices.Contains([]routing.Class{routing.Cancelled, routing.Ambiguous, routing.Timeout}, e.Class) {
					t.Errorf("%s: %s is billed wrongly", name, e.Class)
				}
			},
			Request: func(e *sim.RequestEvent) { story = append(story, e.Outcome.String()) },
		}})
		if got := strings.Join(story, ", "); err != nil || got != c.want {
			t.Errorf("%s: %s, error %v\nwant %s", name, got, err, c.want)
		}
	}
}
