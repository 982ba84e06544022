package ingest

import (
	"fmt"
	"math"
	"strings"
)

// candidate is what is needed of a row to tell whether another row is the same attempt.
type candidate struct {
	key      uint64 // equal for rows that may be the same attempt
	part     int32
	id       int64
	originID int64
	from     *origin
	start    int64
	latency  int64 // negative if unknown
	// callID is a hash of the attempt_id, and name one of the request's id. alias is of the id from which the name was made.
	// Each is 0 if there is none.
	callID, name, alias uint64
	traced              bool
	vague               bool // it is a failure with a rounded start, whose best id reads as a placeholder
	cells               [(cellCount + cellsPerWord - 1) / cellsPerWord]uint64
	knows               uint64 // a bit for each column that it has a value for
	content             uint64 // a hash of the whole row, if any row may be open
	open                bool   // it was the last of a CSV, whose writer may have been in the middle of its last cell
	running             bool   // it has a start and no end, as a row that is written when its call begins

	partner *candidate // its like in the file with which its own is being compared
	repeats *candidate // the row that is kept in its place
}

// A cell is a field by which rows are compared, as a short hash that is 0 if the value is unknown.
type cell int

const (
	// Rows that differ in one of these are never one attempt.
	roleCell cell = iota
	attemptCell
	instanceCell
	// The class is compared only within a file, since rules and releases change it.
	classCell
	// These two are measures, like the latency: that they agree is evidence.
	inputCell
	outputCell
	answeredCell
	// The rest follow it in cellSQL. Cost is not among them: it follows from the others, and is often corrected.
	cellCount    = answeredCell + 13
	cellsPerWord = 4
)

var cellSQL = [cellCount]string{
	"CASE WHEN event = 'evidence'::event_type THEN hash(route) WHEN event = 'request'::event_type THEN 1 ELSE 0 END",
	"attempt", "instance", "outcome", "nullif(input_tokens, 0)", "nullif(output_tokens, 0)",
	"outcome = 'accepted'::outcome_class OR outcome = 'validation'::outcome_class",
	"nullif(status_code, 200)", "nullif(workload, 'default')", "route", "CASE WHEN route IS NULL THEN model END", "region", "deployment",
	"provider_request_id", "organization", "workspace", "environment", "application", "policy_version",
}

// cellWordsSQL packs the cells into a few numbers, since each column costs time on its way into Go.
func cellWordsSQL() string {
	words := make([]string, len(candidate{}.cells))
	for i, sql := range cellSQL {
		shift := i % cellsPerWord * 16
		words[i/cellsPerWord] += fmt.Sprintf(" + CASE WHEN (%s) IS NULL THEN 0 ELSE (hash(%[1]s) & %d::UBIGINT) | %d::UBIGINT END",
			sql, uint64(math.MaxUint16)<<shift, uint64(1)<<shift)
	}
	return "0::UBIGINT" + strings.Join(words, ", 0::UBIGINT")
}

func (c *candidate) cell(i cell) uint16 {
	return uint16(c.cells[i/cellsPerWord] >> (i % cellsPerWord * 16))
}

// differ reports whether two values are both known, and not equal.
func differ[T uint16 | uint64](a, b T) bool { return a != b && a != 0 && b != 0 }

func (c *candidate) end() int64 { return c.start + max(c.latency, 0) }

// reach is the latest start that a repeat of the row can have, rounding aside. Linking moves the start of a streamed
// answer towards its end, and an attempt_id is enough where one of the rows has no time.
func (c *candidate) reach() int64 {
	switch {
	case c.callID == 0:
		return c.start
	case c.start == noStart:
		return noEnd
	}
	return c.end()
}

// likeness is how much two rows look like one attempt.
type likeness int

const (
	equal     likeness = iota // nothing that both know differs
	alike                     // what differs is outweighed by what agrees
	doubtful                  // they are one attempt only if their files are seen to overlap
	rival                     // different calls with the same id at the same time
	unrelated                 // different calls
)

// rounding returns how far apart two forms of one value can be, given the unit of each.
func rounding(a, b int64) int64 {
	if a == b {
		return 0
	}
	return max(a, b) - 1
}

// drift is how far apart the starts of one attempt can be in two files. One may round to the millisecond where the other truncates.
func drift(a, b *origin) int64 { return max(rounding(a.tick, b.tick), millisecond) }

func within(a, b, distance int64) bool { return max(a-b, b-a) <= distance }

// sharesID reports whether the rows have the same attempt_id, and whether they have the same request's.
func (c *candidate) sharesID(d *candidate) (call, request bool) {
	return c.callID != 0 && c.callID == d.callID, c.name != 0 && (c.alias == d.alias || c.name == d.name || c.name == d.alias || c.alias == d.name)
}

// excludes reports whether the rows cannot be one attempt, whatever their times and measures.
func (c *candidate) excludes(d *candidate) bool {
	for i := range classCell {
		if differ(c.cell(i), d.cell(i)) {
			return true
		}
	}
	call, request := c.sharesID(d)
	// The request of a traced call is the linker's finding, and can change.
	return differ(c.callID, d.callID) || differ(c.name, d.name) && !request && (!call || !c.traced && !d.traced)
}

// completes reports whether the row tells the end of a call that was still running in d.
func (c *candidate) completes(d *candidate) bool { return d.running && c.latency >= 0 }

// compare says how alike two rows are.
func compare(a, b *candidate) likeness {
	call, request := a.sharesID(b)
	onTime := within(a.start, b.start, drift(a.from, b.from)) ||
		call && (a.start == noStart || b.start == noStart || (a.traced || b.traced) && within(a.end(), b.end(), drift(a.from, b.from)))
	if !onTime || a.excludes(b) {
		return unrelated
	}
	var agreed, disagreed, others int // of the measures, and of the other cells
	timed := a.latency >= 0 && b.latency >= 0
	sameLatency := timed && within(a.latency, b.latency, rounding(a.from.grain, b.from.grain))
	if sameLatency {
		agreed++
	} else if timed {
		disagreed++
	}
	for i := inputCell; i < cellCount; i++ {
		switch x, y := a.cell(i), b.cell(i); {
		case x == 0 || y == 0:
		case i <= outputCell && x == y:
			agreed++
		case i <= outputCell:
			disagreed++
		case x != y:
			others++
		}
	}
	conflicts := disagreed + others
	numbered := call || request && a.cell(attemptCell) != 0 && b.cell(attemptCell) != 0
	switch {
	case !call && !request && (timed && !sameLatency || conflicts > 1):
		return unrelated
	case conflicts == 0:
		return equal
	case (call || request) && (b.completes(a) || a.completes(b)):
		return alike
	case call && (a.traced || b.traced), numbered && (disagreed == 0 || disagreed < agreed),
		request && conflicts < agreed && a.cell(answeredCell) == b.cell(answeredCell):
		return alike
	case numbered || conflicts == 1:
		return doubtful
	}
	return rival
}

// loggedTwice reports whether two rows of one file, with one key and one start, are one attempt.
func loggedTwice(a, b *candidate) bool {
	call, _ := a.sharesID(b)
	switch like := compare(a, b); {
	case a.vague: // quick failures of one second look the same
		return false
	case call:
		// Two counters can give one id in the same second, but hardly in the same millisecond.
		return like <= alike || like == doubtful && a.start%second != 0
	case a.name != b.name:
		return false
	case a.cell(attemptCell) != 0:
		return like <= alike
	default:
		return like == equal && a.cell(classCell) == b.cell(classCell)
	}
}
