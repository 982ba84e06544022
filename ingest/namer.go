package ingest

import (
	"database/sql/driver"
)

// namer numbers the requests of each id. The ids of one stem come one after another, and share its numbers.
type namer struct {
	stem    uint64
	highest int32
	named   int64
	changed map[int]bool // the parts that have a row to rename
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
	shown := make([]reuse, len(ids))
	var atLeast [reusedByFiles + 1]int
	for i, rows := range ids {
		shown[i] = reuseShown(rows)
		for level := range shown[i] + 1 {
			atLeast[level]++
		}
	}
	// What most of the ids in doubt show is likely to hold for the others.
	usual := reusedByFiles
	for 2*atLeast[usual] <= len(ids) && usual > notReused {
		usual--
	}
	for i, rows := range ids {
		renames = n.number(renames, splitReused(rows, max(usual, min(shown[i], reusedAtOnce))))
	}
	return renames
}

// reuseShown says what the rows of one id prove.
func reuseShown(rows []idRow) reuse {
	requests := splitReused(rows, notReused)
	shown := notReused
	if len(requests) > 1 || rows[0].taken && requests[0].number != 1 {
		shown = reusedInTime
	}
	for i, q := range requests[1:] {
		before, first := requests[i], q.rows[0]
		switch {
		case first.start-before.quietFrom > maxSilenceIfReused || differ(before.instance, q.instance):
		case first.origin != before.rows[0].origin && q.instance == 0:
			return reusedByFiles
		default:
			shown = reusedAtOnce
		}
	}
	return shown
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
