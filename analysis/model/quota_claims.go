package model

import (
	"github.com/hindcast/hindcast/internal/warning"
	"github.com/hindcast/hindcast/routing"
)

// A claim is a rate that a policy gives as unconfirmed. In a gateway's config the same
// number serves as a weight, so it may be the provider's quota or mean nothing of the kind.

// standing is what a log says of a claim.
type standing uint8

const (
	unexamined standing = iota // the fit did not go by it
	unchecked                  // the route kept within it, and was not refused there
	confirmed                  // 429s came when it was spent
	disproved                  // the route let more through, or far less
)

// claimedWindows are the readings of "so many a minute", the strictest and most literal first.
var claimedWindows = []routing.Window{routing.Sliding, routing.Minute, routing.Bucket}

// fewOverruns is how many calls may pass a true quota by the error of clocks alone.
const fewOverruns = 3

// vetClaims returns the claimed limits without the rates that the log disproves, and the strictest window that it allows the others.
func (l *quotaLog) vetClaims(claimed routing.Limits) (kept QuotaTerms, window routing.Window) {
	kept.Limits = claimed
	strictest := 0
	for kind := range kept.claims {
		if kept.rate(kind) == nil {
			continue
		}
		alone, reading := QuotaTerms{Limits: claimed}.withoutRate(1-kind), 0
		for ; reading < len(claimedWindows); reading++ {
			if alone.Window = claimed.Or(routing.Limits{Window: claimedWindows[reading]}).Window; l.allows(alone) {
				break
			}
		}
		if reading < len(claimedWindows) {
			kept.claims[kind], strictest = unchecked, max(strictest, reading)
		} else {
			kept = kept.withoutRate(kind)
			kept.claims[kind] = disproved
		}
	}
	return kept, claimedWindows[strictest]
}

// allows reports whether a quota would have refused hardly more calls than the log shows.
func (l *quotaLog) allows(t QuotaTerms) bool {
	f := l.checkOutages(quotaFit{QuotaTerms: t})
	own := l.withRefusals(f, true)
	return own.run(f.QuotaTerms, nil) <= max(f.explained/refusalsPerExcess, fewOverruns*(1+l.unseen))
}

// withClaims gives a quota that was found each claimed rate with which it fits as well.
func (s *quotaSearch) withClaims(found quotaFit) quotaFit {
	for kind := range found.claims {
		if claimed := (QuotaTerms{Limits: s.stated}).rate(kind); claimed != nil {
			other := found
			other.QuotaTerms = found.withRate(kind, *claimed)
			found = prefer(s.score(other), found)
		}
	}
	return found
}

// claimsAfter returns how the claims stand once a quota is fitted, whose rates may have taken their place.
// That disproves the logged policy's claim. A candidate's may still be a quota that is to come.
func (t QuotaTerms) claimsAfter(fitted QuotaTerms, logged routing.Limits) [2]standing {
	for kind, verdict := range t.claims {
		if verdict != unchecked || sameRate(fitted.rate(kind), t.rate(kind)) {
			continue
		}
		if t.claims[kind] = unexamined; (QuotaTerms{Limits: logged}).rate(kind) != nil {
			t.claims[kind] = disproved
		}
	}
	return t.claims
}

// judge turns the claims that ran out often enough, at a logged 429, into confirmed ones.
func (m *Metering) judge(ranOut [2]int) {
	const enough = 5
	for kind, times := range ranOut {
		if m.claims[kind] == unchecked && times >= enough {
			m.claims[kind] = confirmed
		}
	}
}

// sayDisproved tells of the claims that play no part in predictions.
func (m *Model) sayDisproved(route string, claimed routing.Limits, claims [2]standing) {
	for kind, unit := range [...]string{"requests", "tokens"} {
		if claims[kind] == disproved {
			m.warnf(warning.Note, "route %q: the log shows that its quota is not %.0f %s a minute, so predictions take that number for a weight or for the gateway's own cap only",
				route, *QuotaTerms{Limits: claimed}.rate(kind), unit)
		}
	}
}

// Quota returns the route's quota under a policy that states some limits, and otherwise as the source knows it.
// With sure, it leaves out the claims that the log could not confirm.
func (f *RouteFacts) Quota(stated routing.Limits, sure bool) QuotaTerms {
	own, known := QuotaTerms{Limits: stated}, QuotaTerms{Limits: f.Limits}
	for kind, seen := range [...]float64{f.Seen.CallsPerMinute, f.Seen.TokensPerMinute} {
		verdict := f.Metering.claims[kind]
		// No window lets through more than twice its rate in 60 seconds.
		tooLow := verdict == unexamined && seen > 2*routing.Or(own.rate(kind), seen)
		if stated.Unconfirmed && (verdict == disproved || tooLow || sure && verdict != confirmed) {
			own = own.withoutRate(kind)
		}
		if sure && verdict == unchecked {
			known = known.withoutRate(kind)
		}
	}
	t := QuotaTerms{own.Or(known.Limits), f.Metering}
	if t.Unconfirmed {
		t.Limits = t.Or(routing.Limits{Window: claimedWindows[0]})
	}
	return t
}

// Doubted reports whether the route's quota under some stated limits rests on a claim that the log could not confirm.
func (f *RouteFacts) Doubted(stated routing.Limits) bool {
	believed, sure := f.Quota(stated, false), f.Quota(stated, true)
	return !sameRate(believed.RequestsPerMinute, sure.RequestsPerMinute) || !sameRate(believed.TokensPerMinute, sure.TokensPerMinute)
}
