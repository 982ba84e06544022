package ingest

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"hash/fnv"
	"slices"
	"strings"
	"time"
)

// omissionsTable keeps what loads could not read, so that every later answer can allow for it.
// See [omission] for the columns after the cause.
const omissionsTable = `omissions (source_id INTEGER, file VARCHAR, rows BIGINT, cause VARCHAR,
	path VARCHAR, mark UBIGINT, good BIGINT, "first" TIMESTAMP, earliest TIMESTAMP, latest TIMESTAMP, contents UBIGINT[])`

const (
	setAsideCause = "not readable as calls"
	undatedCause  = "without a start time, they are in no window"
)

// Omission is a part of the input that is not in the store, and may hold calls.
type Omission struct {
	File string `json:"file"`
	// Rows is 0 when their number is unknown, as for an archive that ends early.
	Rows  int64  `json:"rows"`
	Cause string `json:"cause"`
}

// String reads as a clause, such as "3 rows of a.csv are left out: not readable as calls".
func (o Omission) String() string {
	switch o.Rows {
	case 0:
		return fmt.Sprintf("an unknown number of rows of %s are left out: %s", o.File, o.Cause)
	case 1:
		return fmt.Sprintf("1 row of %s is left out: %s", o.File, o.Cause)
	}
	return fmt.Sprintf("%d rows of %s are left out: %s", o.Rows, o.File, o.Cause)
}

// Omissions lists what the store's loads left out, except what is known to lie before since or after until.
// A zero time sets no bound. A bound also leaves out the rows that have no start.
func (s *Store) Omissions(ctx context.Context, since, until time.Time) (list []Omission, err error) {
	from, to := Options{Since: since, Until: until}.window()
	query := fmt.Sprintf(`SELECT file, coalesce(rows, 0), cause FROM omissions
		WHERE coalesce(latest >= %s, true) AND coalesce(earliest <= %s, true)`, timeSQL(from), timeSQL(to))
	if !since.IsZero() || !until.IsZero() {
		query += ` UNION ALL SELECT name, count(*), ` + Quote(undatedCause) + ` FROM log JOIN sources USING (source_id)
			WHERE started_at IS NULL AND event <> 'evidence' GROUP BY name`
	}
	var o Omission
	err = eachRow(ctx, s.db, query+" ORDER BY ALL", []any{&o.File, &o.Rows, &o.Cause}, func() { list = append(list, o) })
	return list, err
}

// timeSQL gives NULL for the zero time.
func timeSQL(t time.Time) string {
	if t.IsZero() {
		return "NULL::TIMESTAMP"
	}
	return fmt.Sprintf("make_timestamp(%d)", t.UnixMicro())
}

// omission is an entry of the table, with what tells a later load that it has read the same file.
type omission struct {
	Omission
	id               int64
	path             string    // empty for a stream
	mark             uint64    // of the file's first call, so that it is known under another name
	good             int64     // the rows that were read
	first            time.Time // the start of that call
	earliest, latest time.Time // between which the missing calls lie; zero if unknown
	contents         string    // SQL for the hashes of the rows of a damaged archive, which may be garbled
}

func markOf(text string) uint64 {
	h := fnv.New64a()
	h.Write([]byte(text))
	return h.Sum64()
}

// storedOmissions reads the table. Entries from a store of schema 1 have only a name for a path.
func (l *loader) storedOmissions(ctx context.Context) (list []omission, err error) {
	var o omission
	var first sql.NullTime
	query := `SELECT rowid, file, coalesce(rows, 0), cause, coalesce(path, file), coalesce(mark, 0), coalesce(good, 0), "first" FROM omissions`
	err = eachRow(ctx, l.conn, query, []any{&o.id, &o.File, &o.Rows, &o.Cause, &o.path, &o.mark, &o.good, &first}, func() {
		o.first = first.Time
		list = append(list, o)
	})
	return list, err
}

// replaceOmissions deletes some entries of the table and adds others, and keeps the summary in step.
func (l *loader) replaceOmissions(ctx context.Context, old, added []omission) error {
	var statements, values []string
	if len(old) > 0 {
		ids, gone := make([]int, len(old)), map[Omission]bool{}
		for i, o := range old {
			ids[i], gone[o.Omission] = int(o.id), true
		}
		statements = append(statements, fmt.Sprintf("DELETE FROM omissions WHERE rowid IN (SELECT unnest('%s'::BIGINT[]))", intList(ids)))
		l.summary.Omissions = slices.DeleteFunc(l.summary.Omissions, func(o Omission) bool { return gone[o] })
	}
	for _, o := range added {
		values = append(values, fmt.Sprintf("(NULL, %s, nullif(%d, 0), %s, %s, %d::UBIGINT, %d, %s, %s, %s, %s)", Quote(o.File), o.Rows, Quote(o.Cause),
			Quote(o.path), o.mark, o.good, timeSQL(o.first), timeSQL(o.earliest), timeSQL(o.latest), cmp.Or(o.contents, "NULL")))
		l.summary.Omissions = append(l.summary.Omissions, o.Omission)
	}
	if len(added) > 0 {
		statements = append(statements, "INSERT INTO omissions VALUES "+strings.Join(values, ", "))
	}
	if len(statements) == 0 {
		return nil
	}
	return l.exec(ctx, strings.Join(statements, ";"))
}

// recordSkipped enters the files that were passed over, in place of earlier entries for them.
func (l *loader) recordSkipped(ctx context.Context) error {
	if len(l.skipped) == 0 {
		return nil
	}
	stored, err := l.storedOmissions(ctx)
	if err != nil {
		return err
	}
	paths, marks := map[string]bool{}, map[uint64]bool{}
	for _, o := range l.skipped {
		paths[o.path], marks[o.mark] = true, true
	}
	// An entry for a file that was read in part is about other content, even at the same path.
	again := slices.DeleteFunc(stored, func(o omission) bool { return o.good > 0 || o.Rows > 0 || !paths[o.path] && !marks[o.mark] })
	return l.replaceOmissions(ctx, again, l.skipped)
}
