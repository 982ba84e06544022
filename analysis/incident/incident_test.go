package incident_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/hindcast/hindcast/analysis"
	"github.com/hindcast/hindcast/analysis/incident"
	"github.com/hindcast/hindcast/internal/testbed/logged"
	"github.com/hindcast/hindcast/internal/testkit"
)

var midnight = time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC)

// story is two hours of a request every two seconds. Each tries main and then backup, whose answers
// cost $0.01 and $0.03. One request in 50 is invalid, which is the usual failure.
type story struct {
	// main and backup give a call's outcome at a minute of the log, or "" for an answer.
	main, backup func(minute float64, request int) string
	users        bool
	// keep, when set, is the sample rate of the requests that main answered.
	keep float64
}

func well(float64, int) string { return "" }

// failing fails one call in every so many, from one minute to another.
func failing(class string, from, to float64, every int) func(float64, int) string {
	return func(minute float64, request int) string {
		if from <= minute && minute < to && request%every == 0 {
			return class
		}
		return ""
	}
}

func (s story) account(t *testing.T) incident.Account {
	t.Helper()
	var log strings.Builder
	log.WriteString("operation_id,started_at,route,outcome,latency_ms,cost_usd,end_user,sample_rate\n")
	random := rand.New(rand.NewPCG(1, 2))
	for i := range 3600 {
		at, user, rate := midnight.Add(time.Duration(i)*2*time.Second), "", 1.0
		if s.users {
			user = fmt.Sprint("user-", i/10)
		}
		call := func(route, outcome string, usd float64) {
			ms := 900 + random.IntN(200)
			switch outcome {
			case "":
			case "timeout":
				ms, usd = 10_000, 0.01
			default:
				ms, usd = 50, 0
			}
			fmt.Fprintf(&log, "r%d,%s,%s,%s,%d,%g,%s,%g\n", i, at.Format(time.RFC3339Nano), route, cmp.Or(outcome, "accepted"), ms, usd, user, rate)
			at = at.Add(time.Duration(ms) * time.Millisecond)
		}
		switch minute := float64(i) / 30; {
		case i%50 == 25:
			call("main", "invalid_request", 0)
		case s.main(minute, i) != "":
			call("main", s.main(minute, i), 0)
			call("backup", s.backup(minute, i), 0.03)
		default:
			if rate = cmp.Or(s.keep, 1); random.Float64() < rate {
				call("main", "", 0.01)
			}
		}
	}
	path := testkit.Save(t, t.TempDir(), "log.csv", log.String())
	return logged.File(t, path, analysis.Options{MeasureOnly: true}).Analyze().Account
}

// spillOver is a hang of 20 minutes, in which the fallback refuses every fourth call. Main also has a burst of 429s every ten minutes.
var spillOver = story{
	main: func(minute float64, request int) string {
		if hung := failing("timeout", 40, 60, 1)(minute, request); hung != "" || request%300 < 100 || request%300 >= 106 {
			return hung
		}
		return "rate_limit"
	},
	backup: failing("rate_limit", 40, 60, 4),
	users:  true,
}

func TestHangIsOneCauseWithItsEffect(t *testing.T) {
	a := spillOver.account(t)
	if len(a.Incidents) != 1 || len(a.Incidents[0].Effects) != 1 {
		t.Fatalf("got %+v", a.Incidents)
	}
	cause, effect := a.Incidents[0], a.Incidents[0].Effects[0]
	got := fmt.Sprint(cause.Route, " ", cause.Kind, " ", cause.From.Sub(midnight), " ", cause.To.Sub(midnight), " ", cause.Recovered.Sub(midnight), ", ", effect.Route, " ", effect.Kind)
	if want := "main hang 40m0s 59m58s 1h0m0s, backup rate_limit"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	// Of 600 requests, 12 were invalid as ever, 150 were refused, and the rest waited for the timeout.
	testkit.Near(t, "failed", cause.FailedRequests, 162, 0)
	testkit.Near(t, "excess failed", cause.ExcessFailed, 150, 0)
	testkit.Near(t, "the effect's excess failed", effect.ExcessFailed, 150, 0.1)
	testkit.Near(t, "excess slow", cause.ExcessSlow, 438, 0)
	testkit.Near(t, "users", cause.Users, 60, 0)
	testkit.Near(t, "p50", cause.P50, 11_000, 0.01)
	testkit.Near(t, "usual p50", cause.UsualP50, 1000, 0.02)
	testkit.Near(t, "extra spend", cause.ExtraUSD.Value, 438*0.03, 0.03)
	if len(a.Blips) != 1 || a.Blips[0].Kind != "rate_limit" || a.Blips[0].Count != 10 {
		t.Errorf("blips: %+v", a.Blips)
	}
}

func TestTimelineGoesByTheMinute(t *testing.T) {
	c := spillOver.account(t).Worst
	steps := c.Timeline.Steps
	if c.Timeline.StepMinutes != 1 || strings.Join(c.Timeline.Routes, " ") != "main backup" || len(c.Brief.Steps) > 13 {
		t.Fatalf("got %+v", c)
	}
	at := func(minute time.Duration) incident.Step {
		return steps[midnight.Add(minute*time.Minute).Sub(steps[0].From)/time.Minute]
	}
	if before, during := at(38).Routes, at(40).Routes; before[0].Accepted != 30 || before[1].Attempts != 0 || during[0].Failed != 30 || during[1].Failed != 7 || at(40).Failed != 9 {
		t.Errorf("before: %+v; during: %+v", at(38), at(40))
	}
	if c.Since.After(midnight.Add(10*time.Minute)) || c.Until.Before(midnight.Add(90*time.Minute)) {
		t.Errorf("the replay is of %v to %v", c.Since, c.Until)
	}
}

func TestSampledLogGivesTheSameCounts(t *testing.T) {
	sampled := spillOver
	sampled.keep = 0.25
	cause := sampled.account(t).Incidents[0]
	testkit.Near(t, "excess failed", cause.ExcessFailed, 150, 0.02)
	testkit.Near(t, "excess slow", cause.ExcessSlow, 438, 0.02)
}

func TestWorstIsByHarmAndNotByLength(t *testing.T) {
	a := story{
		main: func(minute float64, request int) string {
			return cmp.Or(failing("overload", 10, 45, 1)(minute, request), failing("timeout", 90, 100, 1)(minute, request))
		},
		backup: well,
	}.account(t)
	if len(a.Incidents) != 2 || a.Incidents[0].Kind != "hang" || a.Incidents[1].Kind != "outage" {
		t.Fatalf("got %+v", a.Incidents)
	}
	if rescued := a.Incidents[1]; rescued.ExcessFailed != 0 || rescued.FailedRequests == 0 || rescued.ExcessSlow != 0 || len(rescued.Effects) > 0 || rescued.Users.Known() {
		t.Errorf("the outage that a fallback rescued: %+v", rescued)
	}
}

func TestFallbacksOwnOutageIsNoEffect(t *testing.T) {
	a := story{main: failing("overload", 30, 70, 1), backup: failing("transport", 45, 50, 1)}.account(t)
	if len(a.Incidents) != 2 || len(a.Incidents[0].Effects)+len(a.Incidents[1].Effects) > 0 {
		t.Fatalf("got %+v", a.Incidents)
	}
	testkit.Near(t, "failures, each counted once", a.Incidents[0].ExcessFailed+a.Incidents[1].ExcessFailed, 147, 0.02)
}

func TestAFallbackThatFailsInItsOnlyTrialIsNamed(t *testing.T) {
	a := story{main: failing("overload", 30, 50, 2), backup: failing("overload", 0, 120, 4)}.account(t)
	if len(a.Incidents) != 1 || len(a.Incidents[0].Effects) != 1 || a.Incidents[0].Effects[0].Route != "backup" {
		t.Fatalf("got %+v", a.Incidents)
	}
	testkit.Near(t, "its failed attempts", a.Incidents[0].Effects[0].Failed, 0.5, 0.05)
}

func TestIncidentAtTheEndHasNoRecovery(t *testing.T) {
	if a := (story{main: failing("overload", 110, 120, 1), backup: well}).account(t); len(a.Incidents) != 1 || a.Incidents[0].Recovered != nil {
		t.Errorf("got %+v", a.Incidents)
	}
}

func TestCalmLogHasNoIncident(t *testing.T) {
	if a := (story{main: well, backup: well}).account(t); len(a.Incidents)+len(a.Blips) > 0 || a.Worst != nil {
		t.Errorf("got %+v", a)
	}
}
