package ingest

import (
	"context"
	"database/sql"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/hindcast/hindcast/internal/warning"
)

// reading is what a load got out of one file.
type reading struct {
	file
	tally
	mark              uint64    // of its first call
	first, last       time.Time // the starts of its rows, also of those outside the load's window
	firstBad, lastBad time.Time // zero unless every bad row has a start
	ascending         bool      // its rows are in order of time, or nearly
}

// readingsSQL sums up each file of a new part.
const readingsSQL = `
	SELECT file, min((started_at, latency_ms, content)) FILTER (coalesce(problem, '') = '')::VARCHAR, min(started_at), max(started_at),
		count(started_at) FILTER (problem <> ''), min(started_at) FILTER (problem <> ''), max(started_at) FILTER (problem <> ''),
		coalesce(corr(place, epoch(started_at)) BETWEEN 0.9 AND 1.1, false)
	FROM (SELECT coalesce(%s, 0) AS file, rowid AS place, started_at, latency_ms, %s AS content, problem FROM %s) GROUP BY file`

func (l *loader) readingsOf(ctx context.Context, src *source, p part, tallies []tally) ([]reading, error) {
	readings := make([]reading, len(src.files))
	for i, f := range src.files {
		readings[i] = reading{file: f, tally: tallies[i]}
	}
	var i int
	var firstCall sql.NullString
	var first, last, firstBad, lastBad sql.NullTime
	var datedBad int64
	var ascending bool
	query := fmt.Sprintf(readingsSQL, p.get("file", "INTEGER"), p.contentHash(), p.table())
	err := eachRow(ctx, l.conn, query, []any{&i, &firstCall, &first, &last, &datedBad, &firstBad, &lastBad, &ascending}, func() {
		r := &readings[i]
		r.first, r.last, r.ascending = first.Time, last.Time, ascending
		if firstCall.Valid {
			r.mark = markOf(firstCall.String)
		}
		if datedBad >= r.bad {
			r.firstBad, r.lastBad = firstBad.Time, lastBad.Time
		}
	})
	return readings, err
}

// omissions returns what the file leaves out.
func (r reading) omissions() (list []omission) {
	base := omission{Omission: Omission{File: r.name}, path: r.origin, mark: r.mark, good: r.good, first: r.first}
	// Nothing in a file began after it was last written, unless that clock is wrong.
	var written time.Time
	if !r.last.IsZero() && !r.modified.Before(r.last) {
		written = r.modified
	}
	if r.bad > 0 {
		o := base
		o.Rows, o.Cause, o.earliest, o.latest = r.bad, setAsideCause, r.firstBad, r.lastBad
		if o.earliest.IsZero() && r.good > r.bad {
			if o.earliest, o.latest = r.first, r.last; !r.endsLine() {
				o.latest = written
			}
		}
		list = append(list, o)
	}
	if r.fault != "" {
		o := base
		o.Cause, o.latest = string(r.fault), written
		// The rest need not follow the last row: a second replica's log may have been joined to the first.
		if r.ascending {
			o.earliest = r.first
		}
		list = append(list, o)
	}
	return list
}

// makesGood reports whether r read all of the file that o is about, as far as it could be read then.
func (r reading) makesGood(o omission) bool {
	samePath, rows := r.origin != "" && r.origin == o.path || o.mark == 0 && r.name == o.path, r.good+r.bad
	sameStart := r.mark != 0 && r.mark == o.mark
	switch {
	case o.good == 0:
		return samePath && rows > 0
	case o.Cause == string(damaged):
		return (samePath || sameStart) && 2*rows > o.good // any of its rows may have been garbled
	case samePath:
		// After a rotation, the same path has later calls.
		return rows >= o.good && (sameStart || o.first.IsZero() || !r.first.After(o.first) && !r.last.Before(o.first))
	case o.Rows == 0 && r.fault == "":
		return sameStart && r.good > o.good+1 // and so it is not just the cut archive, unpacked
	}
	return sameStart && rows >= o.good+o.Rows
}

// unpackedFrom lists the archives that r's file may have come out of, without their endings: itself, and each folder above it.
func (r reading) unpackedFrom() (stems []string) {
	for path := r.origin; path != ""; path = path[:max(strings.LastIndexByte(filepath.ToSlash(path), '/'), 0)] {
		stems = append(stems, path)
	}
	return stems
}

func withoutPacking(path string) string {
	for packedEnding.MatchString(path) {
		path = packedEnding.ReplaceAllString(path, "")
	}
	return path
}

// recordOmissions enters what the files of the new part p leave out, in place of earlier entries for the same files.
func (l *loader) recordOmissions(ctx context.Context, src *source, p part, tallies []tally) error {
	for i, f := range src.files {
		if f.fault != "" {
			l.warnf(warning.Serious, "%s: %s; %d rows were read, and what is missing is unknown. Copy it again", f.name, f.fault, tallies[i].good)
		}
	}
	// A benchmark is not traffic, so no figure is short of what it lacks.
	if src.evidenceFor != "" {
		return nil
	}
	stored, err := l.storedOmissions(ctx)
	if err != nil || len(stored) == 0 && !l.hasFaults && !slices.ContainsFunc(tallies, func(t tally) bool { return t.bad > 0 }) {
		return err
	}
	readings, err := l.readingsOf(ctx, src, p, tallies)
	if err != nil {
		return err
	}
	made := madeGood(stored, readings)
	if err := l.dropGarbled(ctx, p, made); err != nil {
		return err
	}
	for _, r := range readings {
		if fullest, ok := l.readings[r.mark]; r.mark != 0 && (!ok || r.good > fullest.good) {
			l.readings[r.mark] = r
		}
	}
	var added []omission
	for i, r := range readings {
		for _, o := range r.omissions() {
			if fullest, ok := l.readings[r.mark]; ok && fullest.path != r.path && r.fault != damaged && fullest.makesGood(o) {
				continue
			}
			if o.Cause == string(damaged) {
				o.contents = fmt.Sprintf("(SELECT list(%s) FROM %s WHERE problem IS NULL AND coalesce(%s, 0) = %d)",
					p.contentHash(), p.table(), p.get("file", "INTEGER"), i)
			}
			added = append(added, o)
		}
	}
	return l.replaceOmissions(ctx, made, added)
}

// madeGood returns the entries that one of the readings replaces.
func madeGood(stored []omission, readings []reading) []omission {
	byPath, byMark, unpacked := map[string]int{}, map[uint64][]int{}, map[string]bool{}
	for i, r := range readings {
		byPath[r.name], byPath[r.origin], byMark[r.mark] = i, i, append(byMark[r.mark], i)
		for _, stem := range r.unpackedFrom() {
			unpacked[stem] = true
		}
	}
	delete(byMark, 0)
	return slices.DeleteFunc(stored, func(o omission) bool {
		if stem := withoutPacking(o.path); o.good+o.Rows == 0 && stem != o.path && unpacked[stem] {
			return false
		}
		// With no file at its path, the first is tried in vain.
		return !readings[byPath[o.path]].makesGood(o) && !slices.ContainsFunc(byMark[o.mark], func(i int) bool { return readings[i].makesGood(o) })
	})
}

// dropGarbled deletes the stored rows of damaged archives that their new copies, in the new part p, do not have.
func (l *loader) dropGarbled(ctx context.Context, p part, made []omission) error {
	var ids []int
	for _, o := range made {
		if o.Cause == string(damaged) {
			ids = append(ids, int(o.id))
		}
	}
	if len(ids) == 0 || len(l.parts) == 0 {
		return nil
	}
	var statements []string
	for _, old := range l.parts {
		statements = append(statements, fmt.Sprintf(`DELETE FROM %s WHERE %s IN
			(SELECT unnest(contents) FROM omissions WHERE list_contains(%s, rowid) EXCEPT SELECT %s FROM %s WHERE problem IS NULL)`,
			old.table(), old.contentHash(), intList(ids), p.contentHash(), p.table()))
	}
	return l.exec(ctx, strings.Join(statements, ";"))
}
