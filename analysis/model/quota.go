package model

import (
	"math"
	"time"

	"github.com/hindcast/hindcast/routing"
)

// Quota is a provider's limit on requests and tokens, unused at the start.
type Quota struct {
	allowances   [2]allowance
	window       routing.Window
	rejectsCount bool
	metering     Metering
	// need is the tokens that the latest call had to find, and cost what it is charged.
	need, cost float64
	// now is the time of the latest call, and renewal the end of its calendar minute.
	now, renewal routing.Time
	recent       lastMinute
	// emptyings holds those of the metering that are still to come.
	emptyings []emptying
}

// What a quota counts, as indexes of a usage.
const (
	ofRequests = iota
	ofTokens
)

// usage is some requests and their tokens.
type usage [2]float64

// allowance is how much of one thing is left, out of size. Without a limit both are infinite.
type allowance struct{ left, size, perNano float64 }

func newAllowance(perMinute, burst *float64, withheld float64) allowance {
	if perMinute == nil {
		return allowance{left: math.Inf(1), size: math.Inf(1)}
	}
	rate := *perMinute * (1 - withheld)
	size := routing.Or(burst, rate)
	return allowance{left: size, size: size, perNano: rate / float64(time.Minute)}
}

func (a *allowance) limited() bool { return a.size <= math.MaxFloat64 }

func newQuota(t QuotaTerms) *Quota {
	q := &Quota{window: max(t.Window, routing.Bucket), rejectsCount: t.RejectsCount, metering: t.Metering, renewal: math.MinInt64}
	if q.window != routing.Bucket {
		t.Burst = nil
	} else if t.emptied != nil {
		q.emptyings = *t.emptied
	}
	q.allowances[ofRequests] = newAllowance(t.RequestsPerMinute, t.Burst, t.withheld[ofRequests])
	q.allowances[ofTokens] = newAllowance(t.TokensPerMinute, nil, t.withheld[ofTokens])
	return q
}

// NewQuotas returns the quota for each of the terms: nil where they give no rate, and one for all the routes of a pool.
func NewQuotas(terms []QuotaTerms) []*Quota {
	quotas, pools := make([]*Quota, len(terms)), map[string]*Quota{}
	for i, t := range terms {
		if quotas[i] = pools[t.Pool]; quotas[i] == nil && t.Stated() {
			quotas[i] = newQuota(t)
		}
		if t.Pool != "" {
			pools[t.Pool] = quotas[i]
		}
	}
	return quotas
}

// CountsTokens reports whether the quota has a limit on tokens.
func (q *Quota) CountsTokens() bool { return q.allowances[ofTokens].limited() }

// Take spends one request and its tokens if there is room for both, and otherwise nothing. Calls come in order of time.
func (q *Quota) Take(now routing.Time, input, output float64) bool {
	q.advance(now)
	q.need, q.cost = q.metering.charge(input, output)
	if q.allowances[ofRequests].left < 1 || q.allowances[ofTokens].left < q.need {
		return false
	}
	q.spend(1, q.cost)
	return true
}

// Settle follows a Take that succeeded. It gives back what the provider does not charge for such a reply.
func (q *Quota) Settle(reply *Reply) {
	if !q.metering.charges(reply.Class, reply.Runs(), q.metering.freeHangs.holds(q.now, reply.Latency)) {
		q.spend(-1, -q.cost)
	}
}

// advance brings the quota up to now.
func (q *Quota) advance(now routing.Time) {
	if len(q.emptyings) > 0 {
		q.empty(now)
	}
	elapsed := float64(now - q.now)
	if q.now = now; q.window != routing.Bucket {
		q.renew()
		return
	}
	q.allowances[ofRequests].fill(elapsed)
	q.allowances[ofTokens].fill(elapsed)
}

func (a *allowance) fill(nanos float64) {
	if a.left += nanos * a.perNano; a.left > a.size {
		a.left = a.size
	}
}

// renew frees what a calendar minute or a sliding window counts no more.
func (q *Quota) renew() {
	var used usage
	switch {
	case q.window == routing.Sliding:
		used = q.recent.usedAt(q.now)
	case q.now < q.renewal:
		return
	default:
		q.renewal = q.now.Add(time.Minute - intoMinute(q.now.Add(-q.metering.minuteStart)))
	}
	for i := range used {
		q.allowances[i].left = q.allowances[i].size - used[i]
	}
}

// intoMinute returns how long ago the calendar minute began.
func intoMinute(t routing.Time) time.Duration {
	return (time.Duration(t)%time.Minute + time.Minute) % time.Minute
}

// Refuse follows a Take that failed, and returns the Retry-After, if the provider gives one.
func (q *Quota) Refuse() (retryAfter time.Duration, given bool) {
	q.chargeRefused(1)
	if hint := q.metering.hint; hint != nil {
		return *hint, *hint > 0
	}
	return q.retryAfter(), true
}

// chargeRefused counts refused calls, where those count. Only a sliding window remembers more than was left.
func (q *Quota) chargeRefused(calls float64) {
	if !q.rejectsCount {
		return
	}
	charge := usage{calls, calls * q.need}
	for i, a := range q.allowances {
		if charge[i] = min(charge[i], a.size); q.window != routing.Sliding {
			charge[i] = min(charge[i], max(a.left, 0))
		}
	}
	q.spend(charge[ofRequests], charge[ofTokens])
}

func (q *Quota) spend(requests, tokens float64) {
	q.allowances[ofRequests].left -= requests
	q.allowances[ofTokens].left -= tokens
	if q.window == routing.Sliding {
		q.recent.add(q.now, requests, tokens)
	}
}

// retryAfter is the time until the latest call would fit, rounded up to whole seconds.
// One that is larger than the whole quota is told when the quota will be unused.
func (q *Quota) retryAfter() time.Duration {
	return max((q.wait(usage{1, q.need}) + time.Second - 1).Truncate(time.Second), time.Second)
}

// wait returns how long it is until there is room for so much.
func (q *Quota) wait(need usage) (longest time.Duration) {
	const notSoon = 24 * time.Hour
	for i, a := range q.allowances {
		short := min(need[i], a.size) - a.left
		switch {
		case a.size == 0:
			return notSoon
		case a.left >= need[i]:
		case q.window == routing.Minute:
			longest = q.renewal.Sub(q.now)
		case short <= 0:
		case q.window == routing.Sliding:
			longest = max(longest, q.recent.frees(i, short).Sub(q.now))
		default:
			longest = max(longest, time.Duration(min(short/a.perNano, float64(notSoon))))
		}
	}
	return longest
}
