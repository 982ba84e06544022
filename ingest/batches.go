package ingest

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"

	"github.com/duckdb/duckdb-go/v2"
)

// batchRows bounds the memory of the steps that work on rows in Go: the driver holds a whole result at once.
const batchRows = 250_000

// inBatches scans the rows of an ordered query into row, through dest, and visits about batchRows of them at a time.
// Neighbours that belong together are never in different batches.
func inBatches[T any](ctx context.Context, l *loader, query string, row *T, dest []any, together func(a, b *T) bool, visit func([]T) error) error {
	total, err := l.count(ctx, "CREATE TEMP TABLE batched AS "+query)
	if err != nil {
		return err
	}
	var first int64
	if err := l.conn.QueryRowContext(ctx, "SELECT coalesce(min(rowid), 0) FROM batched").Scan(&first); err != nil {
		return err
	}
	rows := make([]T, 0, min(total, 2*batchRows))
	for from := int64(0); from < total; from += batchRows {
		next := fmt.Sprintf("FROM batched WHERE rowid >= %d AND rowid < %d", first+from, first+from+batchRows)
		if err := eachRow(ctx, l.conn, next, dest, func() { rows = append(rows, *row) }); err != nil {
			return err
		}
		end := len(rows)
		if from+batchRows < total {
			for end--; end > 0 && together(&rows[end-1], &rows[end]); {
				end--
			}
		}
		if err := visit(rows[:end]); err != nil {
			return err
		}
		rows = append(rows[:0], rows[end:]...)
	}
	return l.exec(ctx, "DROP TABLE batched")
}

// appendRows adds rows to a temporary table.
func (l *loader) appendRows(table string, rows [][]driver.Value) error {
	return l.conn.Raw(func(conn any) error {
		appender, err := duckdb.NewAppender(conn.(driver.Conn), "temp", "main", table)
		for i := 0; err == nil && i < len(rows); i++ {
			err = appender.AppendRow(rows[i]...)
		}
		if appender == nil {
			return err
		}
		return errors.Join(err, appender.Close())
	})
}
