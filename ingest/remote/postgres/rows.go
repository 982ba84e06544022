package postgres

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hindcast/hindcast/ingest/remote"
)

// from is the FROM and WHERE clauses of a query.
func (t *table) from(q remote.Query) (string, error) {
	during := "true"
	if q.Start != "" {
		start, err := t.column(q.Start)
		if err != nil {
			return "", err
		}
		during = start.during(q)
	}
	return fmt.Sprintf("FROM %s WHERE (%s) AND (%s)", t.relation.sql(), during, cmp.Or(q.Where, "true")), nil
}

func (t *table) Hours(ctx context.Context, q remote.Query) ([]remote.Hour, error) {
	from, err := t.from(q)
	if err != nil {
		return nil, err
	}
	filled := "0"
	for _, pick := range q.Picks {
		filled += " + count(" + identifier(pick.Column) + ")"
	}
	query := "SELECT NULL, count(*), NULL, " + filled + " " + from + " HAVING count(*) > 0"
	if start, err := t.column(q.Start); err == nil {
		// The planner expects a group for each row, and would sort them all.
		query = fmt.Sprintf("SET LOCAL enable_sort = off; SELECT %s, count(*), sum(hashfloat8(%s::float8)), %s %s GROUP BY 1", start.hour(), start.number(), filled, from)
	}
	rows, err := t.ask(ctx, query)
	if err == nil {
		_, err = t.ask(ctx, "SET LOCAL enable_sort TO DEFAULT")
	}
	if err != nil {
		return nil, t.rowsFault(q, err)
	}
	hours := make([]remote.Hour, len(rows))
	for i, row := range rows {
		hours[i].Digest = row[2] + " " + row[3]
		if hours[i].Rows, err = strconv.ParseInt(row[1], 10, 64); err != nil {
			return nil, err
		}
		if hour, err := strconv.ParseInt(row[0], 10, 64); err == nil {
			hours[i].At = time.Unix(hour*3600, 0).UTC()
		}
	}
	slices.SortFunc(hours, func(a, b remote.Hour) int { return a.At.Compare(b.At) })
	return hours, nil
}

func (t *table) Copy(ctx context.Context, q remote.Query, w io.Writer) error {
	query, err := t.selection(ctx, q)
	if err != nil {
		return err
	}
	buffer := bufio.NewWriterSize(w, 256<<10) // the driver writes each row alone
	err = t.exchange(ctx, func(ctx context.Context) error {
		// This succeeds only once the server has said that the copy is complete.
		_, err := t.conn.CopyTo(ctx, buffer, "COPY ("+query+") TO STDOUT (FORMAT csv, HEADER)")
		return err
	})
	// The buffer keeps a failure to write, which is not the server's.
	if err := buffer.Flush(); err != nil {
		return err
	}
	return t.rowsFault(q, err)
}

// selection is the SELECT of a query's rows. A column is read, then parsed, then cut, and OFFSET 0 keeps
// the planner from merging those steps, which would repeat the first two for each key.
func (t *table) selection(ctx context.Context, q remote.Query) (string, error) {
	from, err := t.from(q)
	if err != nil {
		return "", err
	}
	if len(q.Picks) == 0 {
		return "", errors.New("no column to read")
	}
	var read, parsed, cells []string
	var cuts bool
	for i, pick := range q.Picks {
		c, err := t.column(pick.Column)
		if err != nil {
			return "", err
		}
		name, alias := identifier(c.name), fmt.Sprint("c", i)
		value, document, cell := fmt.Sprintf(cmp.Or(c.cell, "%s"), name), alias, alias
		if pick.Cuts() {
			cuts, cell = true, shapeOf(pick).cut(alias, nil)
			if c.document != "" {
				value = fmt.Sprintf(c.document, name)
			} else {
				value = parsable(name)
				if document, err = t.parse(ctx, alias, value, from); err != nil {
					return "", t.rowsFault(q, err)
				}
			}
		}
		if pick.Longest > 0 {
			cell = fmt.Sprintf("CASE WHEN octet_length((%s)::text) <= %d THEN %[1]s END", cell, pick.Longest)
		}
		read, parsed, cells = append(read, value+" AS "+alias), append(parsed, document+" AS "+alias), append(cells, cell+" AS "+name)
	}
	apart := ""
	if cuts {
		apart = " OFFSET 0"
	}
	return fmt.Sprintf("SELECT %s FROM (SELECT %s FROM (SELECT %s %s%s) AS read%[5]s) AS parsed",
		strings.Join(cells, ", "), strings.Join(parsed, ", "), strings.Join(read, ", "), from, apart), nil
}
