package ingest

import (
	"maps"
	"slices"
)

// sharing is what a log shows of whether a trace id covers more than one request.
type sharing uint8

const (
	perhapsShared sharing = iota
	unshared              // the log's ids are nearly all those of single requests
	shared                // this trace goes on after an answer
	noTrace               // its id is a placeholder
)

// habits is what the log as a whole shows of a trace's requests.
type habits struct {
	ids   sharing
	tries map[string]int // how often a request tries each route before it gives up, where that is clear
}

// tryLimits finds the routes on which requests give up after a set number of tries. Where failed requests
// were taken for one, the number is a multiple of that.
func tryLimits(chains []*chain) map[string]int {
	const enough = 5
	gaveUp := map[string]map[int]int{}
	for _, c := range chains {
		tries := 0
		for i, r := range c.rows {
			tries++
			if i+1 < len(c.rows) && c.rows[i+1].route == r.route {
				continue
			}
			if !r.accepted && !r.cooldown && tries > 1 {
				if gaveUp[r.route] == nil {
					gaveUp[r.route] = map[int]int{}
				}
				gaveUp[r.route][tries]++
			}
			tries = 0
		}
	}
	limits := map[string]int{}
	for route, counts := range gaveUp {
		usual, others := 0, 0
		for _, tries := range slices.Sorted(maps.Keys(counts)) {
			if counts[tries] > counts[usual] {
				usual = tries
			}
		}
		for tries, n := range counts {
			if tries > usual && tries%usual != 0 {
				others += n
			}
		}
		if counts[usual] >= enough*(others+1) {
			limits[route] = usual
		}
	}
	return limits
}
