package ingest

import (
	"regexp"

	"github.com/hindcast/hindcast/routing"
)

// A log that takes its ids from the responses has none for a failed call, and often writes a placeholder there.
const (
	// fillerPattern matches what is never an id: a word for none, or a UUID or trace id of zeros.
	fillerPattern = `(?i)^[<(\[]?(unknown|undefined|unset|missing|empty|null|none|error|failed|no[-_ ]?id|not[-_ ]?(set|available)|(0x)?0[0-]{15,})[>)\]]?$`
	// zeroPattern matches what may as well be a counter's first id.
	zeroPattern = `^(0+|0\.0|-1)$`
)

var filler = regexp.MustCompile(fillerPattern)

// wording is what the text of an id says of it.
type wording int32

const (
	ordinaryID wording = iota
	zeroID
	fillerID
)

func wordingSQL(id string) string {
	return "CASE WHEN regexp_matches(" + id + ", " + Quote(fillerPattern) + ") THEN 2 WHEN regexp_matches(" + id + ", " + Quote(zeroPattern) + ") THEN 1 ELSE 0 END"
}

const (
	// maxTries is past what retries and fallbacks add up to: five tries on each of five routes.
	maxTries = 25
	// maxPlaceholders is how many a log may have. Where more ids fail without end, that is how its callers retry.
	maxPlaceholders = 5
)

// findPlaceholders returns the places of the ids that stand for no request.
func findPlaceholders(ids [][]idRow) map[int]bool {
	found := map[int]bool{}
	for i, rows := range ids {
		if failsWithoutEnd(rows) {
			found[i] = true
		}
	}
	if len(found) > maxPlaceholders {
		clear(found)
	}
	for i, rows := range ids {
		if rows[0].wording == fillerID {
			found[i] = true
		}
	}
	return found
}

// failsWithoutEnd reports whether the unnumbered failures of an id are too many, or too erratic, to be retries.
func failsWithoutEnd(rows []idRow) bool {
	var failures, answers, erratic int
	var last *idRow
	var lastPause int64
	zero := rows[0].wording == zeroID
	for i := range rows {
		r := &rows[i]
		switch {
		case r.whole || r.saysLater():
			continue
		case r.class == routing.Accepted:
			answers++
			continue
		}
		if failures++; last != nil && r.start != noStart {
			// A backoff that has grown long does not shrink again.
			pause := r.pauseAfter(last) - last.retryAfter
			if lastPause > maxGap && pause < lastPause/2 || zero && (pause > maxGap || pause < -r.slack() && !differ(r.route, last.route)) {
				erratic++
			}
			lastPause = pause
		}
		last = r
	}
	// One answer after them all is what the retries were for.
	if answers == 1 && rows[len(rows)-1].class == routing.Accepted {
		return false
	}
	if zero {
		return failures > answers && (failures > maxTries || erratic > 0)
	}
	return answers <= failures/maxTries && (failures > maxTries || erratic >= minWitnesses)
}
