package ingest

import (
	"cmp"
	"context"
	"database/sql/driver"
	"fmt"
	"slices"
	"strings"

	"github.com/hindcast/hindcast/internal/warning"
)

// deduper finds the rows of a new part that repeat an earlier row. SQL picks the few that might, so that
// a log without repeats pays for one cheap pass, and [markRepeats] decides.
type deduper struct {
	*loader
	part part
	// rows selects the new rows, and the stored ones of their time.
	rows    string
	origins map[int64]*origin
	open    map[uint64]bool // the contents of rows whose last cell may be cut short
	// shares is set if two origins have rows in the same time.
	shares  bool
	repeats int
	unsure  int64
	amended []int // the parts that have a row to which its repeat adds something
}

// dropUnwanted takes out of the new part p its bad rows, its repeats and the rows that the store already has.
func (l *loader) dropUnwanted(ctx context.Context, src *source, p *part, hasBadRows bool) error {
	if err := l.dropProviderRepeats(ctx, p); err != nil {
		return err
	}
	if err := l.findOddIDs(ctx, p); err != nil {
		return err
	}
	d := &deduper{loader: l, part: *p, origins: map[int64]*origin{}, open: map[uint64]bool{}}
	if err := d.findRepeats(ctx, src); err != nil {
		return err
	}
	if d.unsure > 0 {
		l.warnf(warning.ByShare(d.unsure, p.rows), "%s: left out %d of its rows as repeats of another file's; they have no id and may be other calls, "+
			"which an operation_id or instance column would show", src.name(), d.unsure)
	}
	for i := range l.parts {
		if old := &l.parts[i]; slices.Contains(d.amended, old.id) {
			if err := l.write(ctx, old, amendedSQL(*old, *p)); err != nil {
				return err
			}
			if err := l.nameRequests(ctx, src, old); err != nil { // its rows may have gained ids
				return err
			}
		}
	}
	// A DELETE would be slower: at the commit, DuckDB copies a new table that has deleted rows on one thread.
	const wanted = " WHERE kept.problem IS NULL AND kept.rowid NOT IN (SELECT id FROM repeats)"
	var err error
	switch {
	case slices.Contains(d.amended, p.id):
		err = l.write(ctx, p, amendedSQL(*p, *p)+wanted)
	case d.repeats > 0:
		err = l.write(ctx, p, "FROM "+p.table()+" kept"+wanted)
	case hasBadRows:
		err = l.write(ctx, p, "FROM "+p.table()+" WHERE problem IS NULL")
	}
	return err
}

func (d *deduper) findRepeats(ctx context.Context, src *source) (err error) {
	err = d.exec(ctx, `CREATE OR REPLACE TEMP TABLE repeats (id BIGINT, kept_part INTEGER, kept_id BIGINT, adds BOOLEAN, completes BOOLEAN);
		CREATE OR REPLACE TEMP TABLE shared_times (origin BIGINT, since BIGINT, until BIGINT)`)
	if err != nil {
		return err
	}
	// A benchmark has no time by which to pass over the store's traffic, and cannot repeat it.
	relevant := "true"
	if src.evidenceFor != "" {
		relevant = "event = 'evidence'"
	}
	if d.rows, err = d.rowsBeside(ctx, d.part, d.parts, 2*minute, 2*minute, relevant); err != nil {
		return err
	}
	if len(d.parts) > 0 || len(src.files) > 1 {
		if err := d.readOrigins(ctx); err != nil {
			return err
		}
	}
	// Rows are compared by the best id that both have.
	if d.part.has("attempt_id") {
		if err := d.searchByID(ctx, byCallID, "attempt_id", "attempt_id", "true"); err != nil {
			return err
		}
	}
	if (d.part.has("operation_id") || d.part.has("trace_id")) && (len(d.origins) == 0 || !d.all(func(o *origin) bool { return o.allCallIDs })) {
		const name = "coalesce(operation_id, trace_id)"
		if err := d.searchByID(ctx, byRequestID, name, stemSQL(name), "attempt_id IS NULL"); err != nil {
			return err
		}
	}
	if d.all(func(o *origin) bool { return !o.meets() || o.allCallIDs }) || d.all(func(o *origin) bool { return !o.meets() || o.allRequestIDs }) {
		return nil
	}
	return d.search(ctx, byContent, d.unnamedSuspects())
}

func (o *origin) meets() bool { return o.shared != never }

func (d *deduper) all(is func(*origin) bool) bool {
	for _, o := range d.origins {
		if !is(o) {
			return false
		}
	}
	return true
}

func (d *deduper) readOrigins(ctx context.Context) error {
	origins, err := d.findOrigins(ctx, d.part, d.rows)
	if err != nil {
		return err
	}
	var times [][]driver.Value
	for _, o := range origins {
		if d.origins[o.id] = o; o.meets() {
			times = append(times, []driver.Value{o.id, o.shared.first, o.shared.last})
		}
	}
	if d.shares = len(times) > 0; !d.shares {
		return nil
	}
	var content uint64
	if err := eachRow(ctx, d.conn, "FROM open_ends", []any{&content}, func() { d.open[content] = true }); err != nil {
		return err
	}
	return d.appendRows("shared_times", times)
}

// sharedRows selects the rows that lie in a time for which another origin has rows too.
func (d *deduper) sharedRows() string {
	return fmt.Sprintf("FROM (%s) JOIN shared_times USING (origin) WHERE coalesce(%s >= since AND %s <= until, true)", d.rows, endSQL, startSQL)
}

// searchByID looks among the rows that have an id and may have a repeat: one in their own file with the same id
// and start, or one in another file with the same stem. At least one of the two meets the condition.
func (d *deduper) searchByID(ctx context.Context, by basis, id, stem, condition string) error {
	key := "hash(" + stem + ")"
	// An operation_id that is logged twice for one attempt is among the odd ones.
	unchecked := "NOT (" + ownIDSQL + ")"
	if *d.part.oddIDs > 0 {
		unchecked += " OR hash(operation_id) IN (FROM odd_ids)"
	}
	keys := fmt.Sprintf(`SELECT min(%s) FROM (%s) WHERE %s IS NOT NULL AND %s AND (%s)
		GROUP BY hash(%[3]s, event = 'request'::event_type, attempt, started_at) HAVING count(*) > 1`,
		key, rowsWhere([]part{d.part}, "true"), id, condition, unchecked)
	if d.shares {
		keys += fmt.Sprintf(" UNION ALL SELECT %s FROM (%s) WHERE %s IS NOT NULL GROUP BY ALL HAVING min(origin) < max(origin) AND bool_or(%s)",
			key, d.sharedRows(), id, condition)
	}
	if found, err := d.count(ctx, "CREATE OR REPLACE TEMP TABLE suspects AS "+keys); err != nil || found == 0 {
		return err
	}
	return d.search(ctx, by, fmt.Sprintf("SELECT *, %s AS key FROM (%s) WHERE %s IS NOT NULL AND key IN (FROM suspects)", key, d.rows, id))
}

// unnamedSuspects selects the hours in which rows without a common id may repeat each other. All of their rows are evidence.
func (d *deduper) unnamedSuspects() string {
	query := "SELECT *, 0::UBIGINT AS key FROM (" + d.sharedRows() + ")"
	var sample *origin
	roundedAlike := d.all(func(o *origin) bool {
		if sample == nil && o.meets() {
			sample = o
		}
		return !o.meets() || o.tick == sample.tick && o.grain == sample.grain
	})
	if !roundedAlike {
		return query
	}
	const hourOf = "hash(date_trunc('hour', started_at))"
	return fmt.Sprintf(`%s WHERE %s IN (
		SELECT %[2]s FROM (%s) GROUP BY started_at, latency_ms
		HAVING min(origin) < max(origin) AND count(attempt_id) < count(*) AND count(coalesce(operation_id, trace_id)) < count(*)
		UNION ALL SELECT %[2]s FROM (%[3]s) WHERE %s IN (FROM open_ends))`, query, hourOf, d.sharedRows(), d.contentSQL())
}

// contentSQL is the hash by which open rows are known. It is slow, so it is left out unless there are some.
func (d *deduper) contentSQL() string {
	if len(d.open) == 0 {
		return "0::UBIGINT"
	}
	return wholeRow.contentHash()
}

// basis is what two rows are compared by.
type basis int

const (
	byCallID basis = iota
	byRequestID
	byContent
)

func basisOf(a, b *candidate) basis {
	switch {
	case a.callID != 0 && b.callID != 0:
		return byCallID
	case a.name != 0 && b.name != 0:
		return byRequestID
	}
	return byContent
}

var vagueSQL = fmt.Sprintf("CASE WHEN outcome <> 'accepted' AND %s %% %d = 0 THEN %s > 0 ELSE false END",
	startSQL, second, wordingSQL("coalesce(attempt_id, operation_id, trace_id)"))

const runningSQL = "outcome = 'ambiguous' AND latency_ms IS NULL AND status_code IS NULL"

// search adds to the table of repeats those among suspects that are found on the given basis.
func (d *deduper) search(ctx context.Context, by basis, suspects string) error {
	terms := []string{
		"key", "coalesce(" + startSQL + ", " + fmt.Sprint(always.first) + ")", hashOrZero("coalesce(operation_id, trace_id)"),
		"coalesce(" + latencySQL + ", -1)", "part", "id", "origin", hashOrZero("attempt_id"),
		hashOrZero("coalesce(trace_id, " + loggedIDSQL + ")"), "trace_id IS NOT NULL", vagueSQL, runningSQL, knowsSQL(d.part), d.contentSQL(), cellWordsSQL(),
	}
	query := "SELECT " + strings.Join(terms, ", ") + " FROM (" + suspects + ") ORDER BY 1, 2, 3, 4, part, id"
	var r candidate
	dest := []any{&r.key, &r.start, &r.name, &r.latency, &r.part, &r.id, &r.originID, &r.callID, &r.alias, &r.traced, &r.vague, &r.running, &r.knows, &r.content}
	for i := range r.cells {
		dest = append(dest, &r.cells[i])
	}
	together := func(a, b *candidate) bool { return a.key == b.key && a.start/hour == b.start/hour }
	only := &origin{} // of a load of one file into an empty store
	return inBatches(ctx, d.loader, query, &r, dest, together, func(rows []candidate) error {
		for i := range rows {
			r := &rows[i]
			r.from, r.open = cmp.Or(d.origins[r.originID], only), d.open[r.content]
		}
		d.unsure += markRepeats(rows, by != byContent)
		return d.save(rows, by)
	})
}

func (d *deduper) save(rows []candidate, by basis) error {
	var found [][]driver.Value
	for i := range rows {
		r, kept := &rows[i], rows[i].repeats
		if kept == nil || basisOf(r, kept) != by {
			continue
		}
		completes := kept.open && kept.content != r.content && kept.from != r.from || r.completes(kept)
		// Where linking has moved the start, the repeat's times are those that it replaced.
		adds := (completes || r.knows&^kept.knows != 0) && within(r.start, kept.start, drift(r.from, kept.from))
		if adds && !slices.Contains(d.amended, int(kept.part)) {
			d.amended = append(d.amended, int(kept.part))
		}
		found = append(found, []driver.Value{r.id, kept.part, kept.id, adds, completes})
	}
	d.repeats += len(found)
	return d.appendRows("repeats", found)
}
