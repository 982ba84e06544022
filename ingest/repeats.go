package ingest

import (
	"cmp"
	"slices"
)

// pile is the candidates of one origin, in order of key and then start.
type pile struct {
	*origin
	rows         []*candidate
	starts, ends period
	reach        int64
	hours        map[int64]bool
}

func makePiles(rows []candidate) []*pile {
	var piles []*pile
	byOrigin := map[*origin]*pile{}
	for i := range rows {
		r := &rows[i]
		p := byOrigin[r.from]
		if p == nil {
			p = &pile{origin: r.from, starts: never, ends: never, reach: noStart, hours: map[int64]bool{}}
			piles, byOrigin[r.from] = append(piles, p), p
		}
		p.rows, p.reach, p.hours[r.start/hour] = append(p.rows, r), max(p.reach, r.reach()), true
		p.starts, p.ends = p.starts.with(period{r.start, r.start}), p.ends.with(period{r.end(), r.end()})
	}
	return piles
}

// covers reports whether the row would be in the pile if both files were cut from one log, by start or by end.
// It is unsure of those within margin of the pile's edges.
func (p *pile) covers(r *candidate, margin int64) bool {
	return r.start == noStart || p.starts.widened(-margin).has(r.start) && p.ends.widened(-margin).has(r.end()) && p.hours[r.start/hour]
}

// markRepeats finds the new rows that repeat an earlier one. The rows come in order of key and start. Their key is
// an id if byID, and otherwise is set here. It returns how many of the repeats could as well be other calls.
func markRepeats(rows []candidate, byID bool) (unsure int64) {
	piles := makePiles(rows)
	if !byID {
		keyByLatency(piles)
	}
	for _, p := range piles {
		if byID && !p.stored {
			p.markOwnRepeats()
		}
	}
	var meetings [][2]*pile
	eachMeeting(piles, func(p *pile) period { return period{p.starts.first, p.reach}.widened(p.tick) }, func(earlier, later *pile) {
		if earlier.id > later.id {
			earlier, later = later, earlier
		}
		if !later.stored {
			meetings = append(meetings, [2]*pile{earlier, later})
		}
	})
	// By the time that a file is the earlier of two, its own repeats are known.
	slices.SortFunc(meetings, func(a, b [2]*pile) int { return cmp.Or(cmp.Compare(a[1].id, b[1].id), cmp.Compare(a[0].id, b[0].id)) })
	for _, m := range meetings {
		c := comparison{earlier: m[0], later: m[1], byID: byID}
		unsure += c.settle()
	}
	return unsure
}

// keyByLatency gives equal or neighbouring keys to the rows whose latencies may be forms of one value.
func keyByLatency(piles []*pile) {
	width := int64(1)
	for _, p := range piles {
		width = max(width, p.grain)
	}
	for _, p := range piles {
		for _, r := range p.rows {
			r.key = uint64(r.latency/width + 1)
		}
		slices.SortFunc(p.rows, func(a, b *candidate) int {
			return cmp.Or(cmp.Compare(a.key, b.key), cmp.Compare(a.start, b.start), cmp.Compare(a.id, b.id))
		})
	}
}

// maxTried bounds the work for one row where very many share its key and time. They are sorted, so its like is among the first.
const maxTried = 256

// markOwnRepeats finds the attempts that one file has twice.
func (p *pile) markOwnRepeats() {
	for i, r := range p.rows {
		for j := i - 1; j >= max(0, i-maxTried) && p.rows[j].key == r.key && p.rows[j].start == r.start; j-- {
			if kept := cmp.Or(p.rows[j].repeats, p.rows[j]); loggedTwice(kept, r) {
				r.repeats = kept
				break
			}
		}
	}
}

// comparison pairs the rows of two files, one to one, and judges whether the pairs are repeats or coincidences.
type comparison struct {
	earlier, later *pile
	byID           bool
	pairs          [unrelated][]*candidate // the later row of each
}

func (c *candidate) free() bool { return c.partner == nil && c.repeats == nil }

func (c *comparison) pair(later, earlier *candidate, like likeness) {
	later.partner, earlier.partner = earlier, later
	c.pairs[like] = append(c.pairs[like], later)
}

// pairUp gives each free row of the later file the first free one that is so alike, and whose key is shift from its own.
func (c *comparison) pairUp(like likeness, shift int) {
	rest, slack := c.earlier.rows, drift(c.earlier.origin, c.later.origin)
	for _, r := range c.later.rows {
		if !r.free() {
			continue
		}
		key := r.key + uint64(shift)
		for len(rest) > 0 && (rest[0].key < key || rest[0].key == key && (!rest[0].free() || rest[0].reach()+slack < r.start)) {
			rest = rest[1:]
		}
		for i := 0; i < min(len(rest), maxTried) && rest[i].key == key && rest[i].start <= r.reach()+slack; i++ {
			if rest[i].free() && compare(r, rest[i]) == like {
				c.pair(r, rest[i], like)
				break
			}
		}
	}
}

// pairOpenRows finds the full form of a row whose latency was cut short.
func (c *comparison) pairOpenRows() {
	for _, cut := range c.earlier.rows {
		if !cut.open || !cut.free() {
			continue
		}
		if i := slices.IndexFunc(c.later.rows, func(r *candidate) bool { return r.free() && r.start == cut.start && !r.excludes(cut) }); i >= 0 {
			c.pair(c.later.rows[i], cut, doubtful)
		}
	}
}

// settle marks the later file's repeats of the earlier one, and returns how many of them it is unsure of.
func (c *comparison) settle() (unsure int64) {
	for like := range unrelated {
		c.pairUp(like, 0)
		if !c.byID && c.earlier.grain != c.later.grain {
			c.pairUp(like, -1)
			c.pairUp(like, 1)
		}
	}
	if !c.byID {
		c.pairOpenRows()
	}
	if len(slices.Concat(c.pairs[:]...)) == 0 {
		return 0
	}
	shared, disputed := variety(c.pairs[equal], c.pairs[alike]), variety(c.pairs[doubtful], c.pairs[rival])
	// Exports of one log disagree on a few rows at most. Replicas agree on few kinds of row, such as a quick 429.
	oneLog := disputed < minWitnesses || disputed <= shared
	sure := true
	if oneLog && !c.byID {
		var margin int64
		if shared >= minVariety { // a cut can fall among rows whose times are rounded to one value
			margin = max(c.earlier.tick, c.later.tick)
		}
		// One export may be a filtered form of the other, so it is enough that either has nothing of its own.
		a, aNone := c.earlier.standsApart(c.later, margin)
		b, bNone := c.later.standsApart(c.earlier, margin)
		oneLog, sure = !a || !b, (aNone || bNone) && shared >= minVariety && margin < minute
	}
	for like, rows := range c.pairs {
		for _, r := range rows {
			kept := r.partner
			r.partner, kept.partner = nil, nil
			call, request := r.sharesID(kept)
			if oneLog && (likeness(like) <= alike || kept.open || likeness(like) == doubtful && (shared > 0 || call)) {
				r.repeats = kept
				if !sure && !call && !request && !kept.open {
					unsure++
				}
			}
		}
	}
	return unsure
}

const (
	// minWitnesses is how many rows it takes to show that two files are of different calls. One may be a bad cell.
	minWitnesses = 2
	// minVariety is how many kinds of row two files must share before chance is ruled out.
	minVariety = 5
	// maxOwnShare is the share of its rows, or kinds of row, that an export may have where the other export lacks them.
	maxOwnShare = 0.1
)

// variety counts the kinds of row: those that differ in more than their time and ids.
func variety(lists ...[]*candidate) int {
	kinds := map[uint64]struct{}{}
	for _, rows := range lists {
		for _, r := range rows {
			kind := uint64(r.latency)
			for _, word := range r.cells {
				kind = kind*1099511628211 ^ word // the prime of FNV
			}
			kinds[kind] = struct{}{}
		}
	}
	return len(kinds)
}

// standsApart reports whether the pile has too many rows of its own, in the time that both cover, to be of the same calls
// as the other; and whether it has none.
func (p *pile) standsApart(other *pile, margin int64) (apart, none bool) {
	var own, shared []*candidate
	for _, r := range p.rows {
		switch {
		case r.partner != nil:
			shared = append(shared, r)
		case other.covers(r, margin) && (r.repeats == nil || p.id > other.id):
			own = append(own, r)
		}
	}
	over := func(own, shared int) bool { return float64(own) > maxOwnShare*float64(own+shared) }
	return len(own) >= minWitnesses && (over(len(own), len(shared)) || over(variety(own), variety(shared))), len(own) == 0
}
