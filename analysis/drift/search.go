package drift

import (
	"iter"
	"math"
	"slices"
	"time"

	"github.com/hindcast/hindcast/analysis/figure"
)

const (
	// sure is how many standard deviations a drift lies from the usual.
	sure = 3.0
	// mostClumping is for a change so large that an hour's error in its start makes the hours differ.
	mostClumping = 10
	// assumedDays is how many of a route's own days the assumed spread counts for.
	assumedDays = 2
	// A comparison needs fewestCalls with a like in the other period, and those must be leastMatched of the later calls.
	fewestCalls  = 20
	leastMatched = 0.2
	// fewestHours with calls tell a lasting change from one batch that went badly.
	fewestHours = 6
	// A route without calls for longestIdle has no value now. A weekend is shorter.
	longestIdle = 3 * day
	// slack allows for a log of whole days whose first and last calls are not at midnight.
	slack = 2 * time.Hour
)

// search returns the drift, if there is one, and what could be checked. The log ends in the slot logEnd.
func (s *series) search(logEnd slot) (*Drift, Check) {
	check := Check{Visible: figure.Number(math.NaN())}
	if len(s.points) == 0 {
		check.Skipped = TooFew
		return nil, check
	}
	end := s.points[len(s.points)-1].at.hour() + slotsPerHour
	first, last := s.points[0].at.hour()+slotsIn(LeastHistory-slack), end-slotsIn(Shortest)
	switch {
	case logEnd-end > slotsIn(longestIdle):
		check.Skipped = Idle
		return nil, check
	case first > last:
		check.Skipped = TooShort
		return nil, check
	}
	// The likeliest start may be that of an older change, or of none of the route's doing. So the last two days get a look of their own.
	lastDay := max(end-slotsPerDay, first)
	overall, recent := likeliestStarts(s.calm(s.points), first, max(end-2*slotsPerDay, first), last)
	j := s.judge(lastDay)
	check.Visible = figure.Number(math.Exp(j.threshold))
	for _, split := range slices.Compact([]slot{overall, recent}) {
		if found := s.judge(split).drift; found != nil {
			return found, check
		}
	}
	check.Skipped = j.skipped
	return j.drift, check
}

// likeliestStarts returns the hour from first to last at which a step up fits best, and the best one from recently on.
func likeliestStarts(points []point, first, recently, last slot) (overall, recent slot) {
	overall, recent = last, last
	var best, bestRecent float64
	for at, fit := range steps(points) {
		// A change that began in a quiet spell is dated as late as it can be and still have lasted.
		if at >= first && fit > best {
			best, overall = fit, min(at, last)
		}
		if at >= recently && fit > bestRecent {
			bestRecent, recent = fit, min(at, last)
		}
		if at >= last {
			break
		}
	}
	return overall, recent
}

// steps yields each hour with calls, and how well a step up at its start fits, by the calendar of the time before it.
func steps(points []point) iter.Seq2[slot, float64] {
	return func(yield func(slot, float64) bool) {
		var cal calendar
		var before, after cells
		var rise, weight float64
		count := func(a, b *tally, sign float64) {
			if w := pairWeight(*a, *b); w > 0 {
				rise, weight = rise+sign*w*(a.mean()-b.mean()), weight+sign*w
			}
		}
		pass := func(calls []point) {
			for i := range calls {
				a, b := after.at(cal.cellOf(&calls[i])), before.at(cal.cellOf(&calls[i]))
				count(a, b, -1)
				a.add(calls[i].tally, -1)
				b.add(calls[i].tally, 1)
				count(a, b, 1)
			}
		}
		for hour := range runs(points, slotsPerHour) {
			passed, _ := cut(points, hour[0].at)
			// Within the first weekend, a change of calendar would make the fit jump.
			if before == nil || !cal.weekends && calendarOf(passed, 2).weekends {
				cal = calendarOf(passed, 2)
				before, after, rise, weight = cells{}, cal.cells(points), 0, 0
				pass(passed)
			}
			if weight > 1 && !yield(hour[0].at.hour(), rise/math.Sqrt(weight)) {
				return
			}
			pass(hour)
		}
	}
}

// judgement is the outcome of comparing the time after a split with the time before.
type judgement struct {
	drift *Drift
	// threshold is the logarithm of the least ratio that counts, or NaN if the comparison was skipped.
	threshold float64
	skipped   string
}

func (s *series) judge(split slot) judgement {
	before, after := cut(s.calm(s.fairAt(split)), split)
	hours := len(slices.Collect(runs(after, slotsPerHour)))
	if min(total(before).logged, total(after).logged) < fewestCalls || hours < fewestHours {
		return judgement{threshold: math.NaN(), skipped: TooFew}
	}
	cal := calendarOf(before, 1)
	usual := cal.cells(before)
	c := contrastOf(cal.cells(after), usual, false)
	switch {
	case c.matched.weight < leastMatched*total(after).weight:
		return judgement{threshold: math.NaN(), skipped: TooUnlike}
	case c.evidence < fewestCalls:
		return judgement{threshold: math.NaN(), skipped: TooFew}
	}
	rise, variance := s.ratio(c.now, c.usual)
	variance = variance*min(clumping(after), mostClumping) + s.dayVariance(cal, before, after, usual)
	j := judgement{threshold: max(sure*math.Sqrt(variance), math.Log(s.least))}
	now := s.value(c.matched.raw / c.matched.weight)
	was := s.usualOf(now, c)
	if rise > j.threshold && now-was >= s.leastStep && s.lasts(cal, after, usual, rise) {
		j.drift = &Drift{
			Since: after[0].at.hour().time(), Now: figure.Number(now), Usual: figure.Number(was), Ratio: figure.Number(figure.Ratio(now, was)),
			Low: figure.Number(was * math.Exp(-j.threshold)), High: figure.Number(now * math.Exp(j.threshold-rise)), Unsized: s.unsized,
		}
	}
	return j
}

// clumping returns how many times more the hours differ than the luck of single calls would make them, and at least 1.
// Incidents too small to stand out do that.
func clumping(points []point) float64 {
	all, squares := total(points), 0.0
	for hour := range runs(points, slotsPerHour) {
		t := total(hour)
		squares += math.Pow(t.sum-t.weight*all.mean(), 2)
	}
	return max(figure.Or(figure.Ratio(squares, all.variance), 1), 1)
}

// usualOf returns what calls like the later ones used to give.
func (s *scale) usualOf(now float64, c contrast) float64 {
	return now * s.value(c.usual.value) / s.value(c.now.value)
}

// dayVariance returns what the differences between days add to the variance of a comparison, beyond the luck of single calls.
func (s *scale) dayVariance(cal calendar, before, after []point, usual cells) float64 {
	var days [2]float64 // of each sort
	for calls := range runs(before, slotsPerDay) {
		days[cal.sortOfDay(calls[0].at)]++
	}
	// Each earlier day is compared with the other days of its sort. One with few calls shows little, and counts for little.
	assumed := s.daySpread * s.daySpread
	sum, weight := assumedDays*assumed, float64(assumedDays)
	for calls := range runs(before, slotsPerDay) {
		c, others := contrastOf(cal.cells(calls), usual, true), days[cal.sortOfDay(calls[0].at)]-1
		if c.evidence == 0 || others <= 0 {
			continue
		}
		rise, luck := s.ratio(c.now, c.usual)
		rise, luck = rise*rise/(1+1/others), luck/(1+1/others)
		shown := assumed / (assumed + luck)
		w := others / (others + 1) * shown * shown
		// One very bad day must not hide all later trouble.
		sum, weight = sum+w*min(rise-luck, sure*sure*(assumed+luck)), weight+w
	}
	var likeDays float64 // the mean, over the later calls, of one over the number of earlier days of their sort
	for calls := range runs(after, slotsPerDay) {
		likeDays += total(calls).weight / max(days[cal.sortOfDay(calls[0].at)], 1)
	}
	// Neighbouring days are alike, so n of them are worth only the root of n.
	lasted := max(float64(after[len(after)-1].at-after[0].at)/float64(slotsPerDay), 1)
	return max(sum/weight, 0) * (1/math.Sqrt(lasted) + likeDays/total(after).weight)
}

// lasts reports whether the rise shows in three quarters of the hours with calls, and in the latest ones.
func (s *scale) lasts(cal calendar, after []point, usual cells, rise float64) bool {
	const parts, leastPart = 4, 1.0 / 3
	raised := func(hours [][]point) bool {
		c := contrastOf(cal.cells(slices.Concat(hours...)), usual, false)
		return math.Log(s.value(c.now.value)/s.value(c.usual.value)) > leastPart*rise
	}
	hours, n := slices.Collect(runs(after, slotsPerHour)), 0
	for i := range parts {
		if raised(hours[i*len(hours)/parts : (i+1)*len(hours)/parts]) {
			n++
		}
	}
	latest := min((len(hours)+parts-1)/parts, int(slotsPerDay/slotsPerHour))
	return n >= parts-1 && raised(hours[len(hours)-latest:])
}
