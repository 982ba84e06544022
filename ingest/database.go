package ingest

import (
	"bufio"
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/hindcast/hindcast/ingest/remote"
)

// readTable copies what the load needs of a table in a database.
func (l *loader) readTable(ctx context.Context, a *remote.Address, open remote.Opener) ([]file, error) {
	var usual []string
	for _, f := range formats {
		if f.Stored.Table != "" {
			usual = append(usual, f.Stored.Table)
		}
	}
	t, err := open(ctx, a, usual)
	if err != nil {
		return nil, err
	}
	defer t.Close()
	r := &tableRead{loader: l, address: a, table: t}
	if err := r.plan(ctx); err != nil {
		return nil, err
	}
	server, samples := t.(remote.Sampler)
	switch {
	case !l.throwAway && l.role != asChecks:
		return r.readNew(ctx)
	case samples:
		return r.readOrSample(ctx, server)
	}
	return r.readWindow(ctx)
}

// tableRead is the reading of one table.
type tableRead struct {
	*loader
	address *remote.Address
	table   remote.Table
	// head has the table's columns and no rows. format is nil for a side file.
	head   *table
	format *format
	query  remote.Query
}

// readWindow copies every row of the time asked for.
func (r *tableRead) readWindow(ctx context.Context) ([]file, error) {
	if r.query.From.IsZero() && r.query.To.IsZero() {
		return r.copyAll(ctx, r.query)
	}
	return r.copyAll(ctx, r.query, r.query.OnlyUndated())
}

// readNew copies the hours whose rows are not what they were at the store's earlier loads. So a late row is
// found however late it is. The rows of those hours that the store has already are dropped as any repeats are.
func (r *tableRead) readNew(ctx context.Context) ([]file, error) {
	q := r.query
	if q.From = q.From.Truncate(time.Hour); !q.To.IsZero() {
		q.To = q.To.Add(time.Hour - 1).Truncate(time.Hour)
	}
	hours, err := r.table.Hours(ctx, q)
	if err != nil {
		return nil, err
	}
	var queries []remote.Query
	var runs []hourRun
	var passed, fresh int64
	for _, h := range hours {
		if !r.isNew(r.address.Place(), r.table.Name(), h.At.Unix(), h.Rows, h.Digest) {
			passed += h.Rows
			continue
		}
		if fresh += h.Rows; h.At.IsZero() {
			queries = append(queries, q.OnlyUndated())
		} else {
			runs, passed = append(runs, hourRun{h.At, h.At.Add(time.Hour), passed}), 0
		}
	}
	if err := r.checkKept(fresh); err != nil {
		return nil, err
	}
	for _, run := range joinRuns(runs) {
		q.From, q.To = run.from, run.to
		queries = append(queries, q)
	}
	files, err := r.copyAll(ctx, queries...)
	for i := range files {
		files[i].whole = true
	}
	return files, err
}

// hourRun is some hours to read, and the rows between them and the run before.
type hourRun struct {
	from, to time.Time
	after    int64
}

// mostRuns bounds the queries of one load, since each may scan a table that has no index.
const mostRuns = 16

// joinRuns joins the runs that have no rows between them and, while there are too many, those that have the fewest.
func joinRuns(runs []hourRun) (joined []hourRun) {
	var bridged int64
	if len(runs) > mostRuns {
		widest := slices.SortedFunc(slices.Values(runs[1:]), func(a, b hourRun) int { return cmp.Compare(b.after, a.after) })
		bridged = widest[mostRuns-1].after
	}
	for i, run := range runs {
		if i > 0 && run.after <= bridged {
			joined[len(joined)-1].to = run.to
		} else {
			joined = append(joined, run)
		}
	}
	return joined
}

// copyAll gives each query a file of its own. Rows without ids are known for repeats by the time that their files share, so no file may skip any.
func (r *tableRead) copyAll(ctx context.Context, queries ...remote.Query) (files []file, err error) {
	for _, q := range queries {
		f, err := r.spool.copyOf(file{name: r.address.String()}, func(w *bufio.Writer) error { return r.table.Copy(ctx, q, w) })
		if err != nil {
			return nil, err
		}
		if len(files) == 0 || f.size > r.headerSize() {
			files = append(files, f)
		}
	}
	return files, nil
}

// headerSize is the most bytes that a copy without rows has, if its names need no quotes.
func (r *tableRead) headerSize() (size int64) {
	for _, p := range r.query.Picks {
		size += int64(len(p.Column)) + 1
	}
	return size
}
