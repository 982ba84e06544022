package model

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/hindcast/hindcast/internal/testkit"
	"github.com/hindcast/hindcast/routing"
)

func claim(perMinute float64) routing.Limits {
	return routing.Limits{RequestsPerMinute: &perMinute, Unconfirmed: true}
}

func TestUnconfirmedRatesAreHeldAgainstTheLog(t *testing.T) {
	free := burstyLog(1, func(offered, *rand.Rand) bool { return false }) // up to about 400 calls a minute
	limited := burstyLog(1, enforce(QuotaTerms{Limits: requestQuota(250, routing.Minute)}))
	const none = 0
	for _, c := range []struct {
		name              string
		log               *Trace
		logged, candidate float64
		want              float64
		window            routing.Window
		doubted           bool
	}{
		{"a weight refuses nothing", free, 9, 9, none, 0, false},
		{"nor does another weight", free, 9, 1, none, 0, false},
		{"one that was never reached is read strictly, and doubted", free, 1000, 1000, 1000, routing.Sliding, true},
		{"so is a change to it", free, 1000, 100, 100, routing.Sliding, true},
		{"the window is one that the log allows", free, 330, 330, 330, routing.Bucket, true},
		{"429s confirm it, and show the window", limited, 250, 250, 250, routing.Minute, false},
		{"a change to that one holds", limited, 250, 500, 500, routing.Minute, false},
		{"a low weight gives way to the quota that the 429s show", limited, 9, 20, 250, routing.Minute, false},
		{"so does a high one", limited, 9000, 20_000, 250, routing.Minute, false},
	} {
		facts := fitStating(c.log, claim(c.logged)).Traffic().Routes[onMain]
		got := facts.Quota(claim(c.candidate), false)
		if rate := routing.Or(got.RequestsPerMinute, none); rate < 0.98*c.want || rate > 1.02*c.want || c.want != none && got.Window != c.window ||
			got.withheld != (usage{}) || facts.Doubted(claim(c.candidate)) != c.doubted {
			t.Errorf("%s: the quota is %s, doubted = %t", c.name, got.text(), facts.Doubted(claim(c.candidate)))
		}
	}
}

func TestACandidatesClaimDoesNotHideTheLoggedQuota(t *testing.T) {
	log := burstyLog(1, enforce(QuotaTerms{Limits: requestQuota(250, routing.Minute)}))
	facts := testkit.Must(Fit(log, Options{Routes: []routing.Route{{Name: "main", Limits: claim(600)}}})).Traffic().Routes[onMain]
	within(t, "the logged quota", *facts.Quota(routing.Limits{}, false).RequestsPerMinute, 245, 255)
	within(t, "the candidate's", *facts.Quota(claim(600), false).RequestsPerMinute, 600, 600)
	within(t, "the candidate's, if it is a weight", *facts.Quota(claim(600), true).RequestsPerMinute, 245, 255)
}

func TestARateOfRequestsDoesNotHideAQuotaOfTokens(t *testing.T) {
	log := burstyLog(1, enforce(QuotaTerms{Limits: tokenQuota(400_000, routing.Minute)}))
	for _, stated := range []routing.Limits{requestQuota(5000, 0), requestQuota(450, 0), requestQuota(100, 0), claim(5000), claim(450), claim(9)} {
		m := fitStating(log, stated)
		got := m.Traffic().Routes[onMain].Quota(stated, false)
		if tokens := routing.Or(got.TokensPerMinute, 0); tokens < 390_000 || tokens > 410_000 || !strings.Contains(strings.Join(m.Warnings.Texts(), ""), "tokens_per_minute") {
			t.Errorf("stating %s gave %s %q", QuotaTerms{Limits: stated}.text(), got.text(), m.Warnings)
		}
	}
}
