package ingest

import (
	"math"
	"slices"

	"github.com/hindcast/hindcast/routing"
)

// pauses holds the times between the unnumbered calls of reused ids. What follows an answer is a new request.
// So a call after a failure is a retry only if its pause is much more usual after failures than after answers.
type pauses map[step]*pauseLists

// step is the kind of a call, beside the one before it. A fallback has other pauses than a retry.
type step struct{ otherRoute, samePrompt bool }

// pauseLists are in order of length.
type pauseLists struct{ afterAnswer, afterFailure []int64 }

// minPauses is how many of each it takes to compare them.
const minPauses = 10

func stepBetween(last, r *idRow) step {
	return step{differ(last.route, r.route), r.prompt != 0 && r.prompt == last.prompt}
}

func (r *idRow) pauseAfter(last *idRow) int64 { return r.start - r.waited - last.end }

// mayRetry reports whether the row began after the other had ended, and does not say whether it is its retry.
func (r *idRow) mayRetry(last *idRow) bool {
	return !r.whole && r.attempt < 0 && r.kind < 0 && r.waited == 0 && r.start != noStart && last.start != noStart && r.pauseAfter(last) >= -r.slack()
}

// eachStep visits the attempts that may be retries, each with the one before it.
func eachStep(rows []*idRow, visit func(last, r *idRow)) {
	var last *idRow
	for _, r := range rows {
		if last != nil && r.mayRetry(last) {
			visit(last, r)
		}
		if !r.whole {
			last = r
		}
	}
}

func (p pauses) of(s step) *pauseLists {
	if p[s] == nil {
		p[s] = &pauseLists{}
	}
	return p[s]
}

func (p pauses) add(last, r *idRow) {
	s, pause := stepBetween(last, r), max(r.pauseAfter(last), 0)
	lists := p.of(s)
	if last.class != routing.Accepted {
		lists.afterFailure = append(lists.afterFailure, pause)
		return
	}
	lists.afterAnswer = append(lists.afterAnswer, pause)
	if s.samePrompt { // a failure often has no count of its prompt
		lists = p.of(step{otherRoute: s.otherRoute})
		lists.afterAnswer = append(lists.afterAnswer, pause)
	}
}

func (p pauses) sort() {
	for _, lists := range p {
		slices.Sort(lists.afterAnswer)
		slices.Sort(lists.afterFailure)
	}
}

// verdict is what the pauses say of a call that follows a failure.
type verdict int

const (
	tooFewPauses verdict = iota
	surelyRetry          // no answer is followed by such a pause
	likelyRetry
	likelyNew
)

func (p pauses) judge(failure, r *idRow) verdict {
	lists := p[stepBetween(failure, r)]
	if lists == nil || len(lists.afterAnswer) < minPauses || !r.mayRetry(failure) {
		return tooFewPauses
	}
	// A fixed backoff stands out among the pauses close to it, and one with jitter among those within a factor of two.
	const narrow, wide = 1.2, 2
	pause := max(r.pauseAfter(failure), 0)
	switch {
	case countNear(lists.afterAnswer, pause, wide) == 0:
		return surelyRetry
	case len(lists.afterFailure) < minPauses:
		return tooFewPauses
	case lists.mostlyRetries(pause, narrow) || lists.mostlyRetries(pause, wide):
		return likelyRetry
	}
	return likelyNew
}

// mostlyRetries reports whether other failures have such a pause over twice as often as answers do, by three standard deviations.
func (l *pauseLists) mostlyRetries(pause int64, factor float64) bool {
	expected := countNear(l.afterAnswer, pause, factor) / float64(len(l.afterAnswer)) * float64(len(l.afterFailure))
	return countNear(l.afterFailure, pause, factor)-1 > 2*expected+3*math.Sqrt(expected)
}

func countNear(sorted []int64, pause int64, factor float64) float64 {
	const noise = 20 * millisecond
	from, _ := slices.BinarySearch(sorted, int64(float64(pause)/factor)-noise)
	to, _ := slices.BinarySearch(sorted, int64(float64(pause)*factor)+noise)
	return float64(to - from)
}
