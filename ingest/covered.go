package ingest

import (
	"context"
	"database/sql"
	"time"
)

// Span returns the first and the last start of the store's traffic, which are zero if it has no start times.
func (s *Store) Span(ctx context.Context) (first, last time.Time, err error) {
	var from, to sql.NullTime
	err = s.db.QueryRowContext(ctx, "SELECT min(started_at), max(started_at) FROM log WHERE event <> 'evidence'").Scan(&from, &to)
	return from.Time, to.Time, err
}
