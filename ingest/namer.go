package ingest

import (
	"database/sql/driver"

	"github.com/hindcast/hindcast/routing"
)

// namer numbers the requests of each id. The ids of one stem come one after another, and share its numbers.
type namer struct {
	stem    uint64
	highest int32
	named   int64
	// Failures that only a guess joins to the next call, and that only a guess parts from it.
	joined, parted int64
	changed        map[int]bool // the parts that have a row to rename
}

// name returns the rows of the table of renames for a batch of ids.
func (n *namer) name(rows []idRow) (renames [][]driver.Value) {
	var ids [][]idRow
	for len(rows) > 0 {
		end := 1
		for end < len(rows) && rows[end].name == rows[0].name {
			end++
		}
		ids, rows = append(ids, rows[:end]), rows[end:]
	}
	for i, h := range findHabits(ids) {
		requests := splitReused(ids[i], h)
		n.countGuesses(ids[i], requests, h)
		renames = n.number(renames, requests)
	}
	return renames
}

// findHabits says how far each of the ids can be trusted.
func findHabits(ids [][]idRow) []idHabits {
	habits, files, placeholders, between := make([]idHabits, len(ids)), findReplicas(ids), findPlaceholders(ids), pauses{}
	var atLeast [reusedAtOnce + 1]int
	for i, rows := range ids {
		if habits[i] = (idHabits{noID, files, between}); !placeholders[i] {
			habits[i].reuse = reuseShown(rows, files)
			for level := range habits[i].reuse + 1 {
				atLeast[level]++
			}
		}
	}
	// What most of the ids in doubt show is likely to hold for the others.
	usual := reusedAtOnce
	for 2*atLeast[usual] <= atLeast[notReused] && usual > notReused {
		usual--
	}
	for i, rows := range ids {
		if habits[i].reuse = max(usual, habits[i].reuse); habits[i].guesses() {
			eachStep(pointersTo(rows), func(last, r *idRow) {
				if !files.sideBySide(last, r) {
					between.add(last, r)
				}
			})
		}
	}
	between.sort()
	return habits
}

// guesses reports whether times must tell the id's retries from its new requests.
func (h idHabits) guesses() bool { return h.reuse == reusedInTime || h.reuse == reusedAtOnce }

func pointersTo(rows []idRow) []*idRow {
	pointers := make([]*idRow, len(rows))
	for i := range rows {
		pointers[i] = &rows[i]
	}
	return pointers
}

// reuseShown says what the rows of one id prove.
func reuseShown(rows []idRow, files replicas) reuse {
	requests := splitReused(rows, idHabits{replicas: files})
	for i, q := range requests[1:] {
		before, first := requests[i], q.rows[0]
		if first.start-before.quietFrom <= maxSilenceIfReused && !differ(before.instance, q.instance) && !files.sideBySide(first, before.rows[0]) {
			return reusedAtOnce
		}
	}
	if len(requests) > 1 || rows[0].taken && requests[0].number != 1 {
		return reusedInTime
	}
	return notReused
}

func (n *namer) countGuesses(rows []idRow, requests []*idRequest, h idHabits) {
	if !h.guesses() {
		return
	}
	isNewStep := func(last, r *idRow) bool {
		return last.class != routing.Accepted && (last.number == 0 || r.number == 0)
	}
	for _, q := range requests {
		eachStep(q.rows, func(last, r *idRow) {
			if v := h.pauses.judge(last, r); isNewStep(last, r) && (v == likelyRetry || v == tooFewPauses && h.reuse == reusedAtOnce) {
				n.joined++
			}
		})
	}
	eachStep(pointersTo(rows), func(last, r *idRow) {
		if isNewStep(last, r) && r.pauseAfter(last) <= maxFirstWait && !h.replicas.sideBySide(last, r) && h.pauses.judge(last, r) == likelyNew {
			n.parted++
		}
	})
}

func (n *namer) number(renames [][]driver.Value, requests []*idRequest) [][]driver.Value {
	first := requests[0].rows[0]
	if n.stem != first.stem || n.highest == 0 {
		n.stem, n.highest = first.stem, max(first.highest, 1)
	}
	given, plainIsFree := map[int32]bool{0: true}, !first.taken
	for _, q := range requests {
		switch {
		case !given[q.number]:
			given[q.number] = true
		case plainIsFree:
			q.number, plainIsFree = 1, false
		default:
			n.highest, n.named = n.highest+1, n.named+1
			q.number = n.highest
		}
		for _, r := range q.rows {
			if was := max(r.number, 1); was != q.number {
				renames, n.changed[int(r.part)] = append(renames, []driver.Value{r.part, r.id, was, q.number}), true
			}
		}
	}
	return renames
}
