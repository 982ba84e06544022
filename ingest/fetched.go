package ingest

import (
	"context"
	"database/sql/driver"
	"fmt"
)

// fetched knows which pieces of remote logs, such as objects or hours of a table, a store has loaded.
// Each has a mark, which changes with the piece's content and with the way that it is read.
type fetched struct {
	stored map[uint64]bool
	added  [][]driver.Value
	met    bool // a piece was left out as stored, so a load is not all that there is of its log
}

// readFetched prepares for [loader.isNew].
func (l *loader) readFetched(ctx context.Context) error {
	if l.throwAway || l.fetched.stored != nil {
		return nil
	}
	l.fetched.stored = map[uint64]bool{}
	var found bool
	const query = "SELECT count(*) > 0 FROM duckdb_tables() WHERE database_name = 'store' AND table_name = 'fetched'"
	if err := l.conn.QueryRowContext(ctx, query).Scan(&found); err != nil || !found {
		return err
	}
	var mark uint64
	return eachRow(ctx, l.conn, "FROM fetched", []any{&mark}, func() { l.fetched.stored[mark] = true })
}

// isNew reports whether the store lacks the piece that the facts describe. If the load succeeds, the store has it from then on,
// so all of the piece must be loaded: see [file.whole].
func (l *loader) isNew(facts ...any) bool {
	if l.throwAway {
		return true
	}
	mark := markOf(fmt.Sprintf("%q %q %q %v", l.opts.From, l.opts.Labels, l.mapping.identity(), facts))
	if l.fetched.stored[mark] {
		l.fetched.met = true
		return false
	}
	l.fetched.stored[mark], l.fetched.added = true, append(l.fetched.added, []driver.Value{mark})
	return true
}

// recordFetched is part of the load's transaction, so a load that fails reads its pieces again.
func (l *loader) recordFetched(ctx context.Context) error {
	if len(l.fetched.added) == 0 {
		return nil
	}
	if err := l.exec(ctx, "CREATE TEMP TABLE marks (mark UBIGINT)"); err != nil {
		return err
	}
	if err := l.appendRows("marks", l.fetched.added); err != nil {
		return err
	}
	return l.exec(ctx, "CREATE TABLE IF NOT EXISTS fetched (mark UBIGINT); INSERT INTO fetched FROM marks; DROP TABLE marks")
}
