package clickhouse

import (
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hindcast/hindcast/ingest/remote"
)

// Table is a table or view on a server.
type Table struct {
	*client
	name string
	// from is the table in SQL.
	from    string
	columns []column
	// hasJSON is false on servers before version 20, which lack the functions for it.
	hasJSON bool
	maxRows int64
}

// Open connects to the table that an address names; see [remote.Opener].
func Open(ctx context.Context, a *remote.Address, usual []string) (remote.Table, error) {
	c, err := newClient(a)
	if err != nil {
		return nil, err
	}
	t := &Table{client: c, maxRows: DefaultMaxRows}
	if text := c.settings.Get("max_rows"); c.settings.Has("max_rows") {
		rows, err := strconv.ParseFloat(strings.ReplaceAll(text, ",", ""), 64)
		if t.maxRows = int64(min(rows, 1e15)); err != nil || !(rows >= fewestMaxRows) {
			return nil, fmt.Errorf("max_rows is %q; give a number of rows, at least %d", text, fewestMaxRows)
		}
		c.settings.Del("max_rows")
	}
	if err := t.open(ctx, a.Table, usual); err != nil {
		return nil, errors.Join(err, t.Close())
	}
	return t, nil
}

func (t *Table) open(ctx context.Context, name string, usual []string) error {
	if err := t.insistOnWholeAnswers(ctx); err != nil {
		return err
	}
	if err := t.find(ctx, name, usual); err != nil {
		return err
	}
	err := t.run(ctx, "DESCRIBE TABLE "+t.from, func(row []string) error {
		if len(row) < 2 {
			return errNoRow
		}
		if !slices.Contains(row[2:], "EPHEMERAL") {
			t.columns = append(t.columns, newColumn(row[0], row[1]))
		}
		return nil
	})
	if err != nil {
		return err
	}
	// An engine that takes FINAL holds a row's earlier versions too, until it merges them. Behind a Distributed table, only trying shows which it is.
	probe := " FINAL LIMIT 1"
	if !t.hasJSON { // so old a server loses the sorting key under a LIMIT
		probe = " FINAL WHERE 0"
	}
	if err = t.selectNumbers(ctx, []string{"1"}, "FROM "+t.from+probe, func([]float64) {}); err == nil {
		t.from += " FINAL"
	} else if !hasCode(err, illegalFinal) {
		return err
	}
	return t.peekAtTimes(ctx)
}

// find settles which table is meant, and what the server can do.
func (t *Table) find(ctx context.Context, name string, usual []string) error {
	err := t.selectRows(ctx, []string{"version()"}, "", func(row []string) error {
		major, _, _ := strings.Cut(row[0], ".")
		number, _ := strconv.Atoi(major) // 0 takes the oldest way
		t.hasJSON = number >= 20
		return nil
	})
	if err != nil {
		return err
	}
	var names, fitting []string
	sql := map[string]string{}
	rest := "FROM system.tables WHERE database = currentDatabase() OR concat(database, '.', name) = " + quote(name) + " ORDER BY name"
	err = t.selectRows(ctx, []string{"database", "name", "database = currentDatabase()"}, rest, func(row []string) error {
		known := row[1]
		if row[2] == "0" || row[0]+"."+row[1] == name {
			known = row[0] + "." + row[1]
		}
		names, sql[known] = append(names, known), ident(row[0])+"."+ident(row[1])
		if strings.EqualFold(known, name) || name == "" && slices.Contains(usual, known) {
			fitting = append(fitting, known)
		}
		return nil
	})
	if slices.Contains(fitting, name) {
		fitting = []string{name}
	}
	const shown = 20
	listed := strings.Join(names[:min(len(names), shown)], ", ")
	switch {
	case err != nil:
		return err
	case len(fitting) == 1:
		t.name, t.from = fitting[0], sql[fitting[0]]
		return nil
	case len(names) == 0:
		return fmt.Errorf("the database has no table that %q may read; name the right database as the URL's path", t.user)
	case name == "":
		return fmt.Errorf("name the table with ?table=NAME; the database has %s", listed)
	}
	return fmt.Errorf("there is no table %q that %q may read; the database has %s", name, t.user, listed)
}

// Name returns the table's.
func (t *Table) Name() string { return t.name }

// Columns returns the table's.
func (t *Table) Columns() []remote.Column {
	columns := make([]remote.Column, len(t.columns))
	for i, c := range t.columns {
		columns[i] = c.Column
	}
	return columns
}

func (t *Table) column(name string) column {
	return t.columns[slices.IndexFunc(t.columns, func(c column) bool { return c.Name == name })]
}

// Close releases the connections.
func (t *Table) Close() error {
	t.http.CloseIdleConnections()
	return nil
}

// Hours counts the rows of each hour; see [remote.Table]. Of traces, it counts the model calls.
func (t *Table) Hours(ctx context.Context, q remote.Query) (hours []remote.Hour, err error) {
	s := t.selection(q)
	hour, digest, where := "0", "0", s.calls()
	if q.Start != "" {
		hour = fmt.Sprintf("if(%s, intDiv(%s, 3600), 0)", s.clock.dated(), s.clock.second())
		digest = fmt.Sprintf("sum(if(%s, toUInt64(%s * 1000), 0))", s.clock.dated(), s.clock.instant())
		where = and(where, or(s.clock.within(q.From, q.To), not(s.clock.dated())))
	}
	for _, pick := range q.Picks {
		if c := t.column(pick.Column); c.nullable {
			digest += " + sum(isNull(" + c.sql() + "))"
		}
	}
	rest := fmt.Sprintf("FROM %s WHERE %s GROUP BY h_hour ORDER BY h_hour", t.from, where)
	err = t.selectRows(ctx, []string{"toInt64(" + hour + ") AS h_hour", "count()", digest}, rest, func(row []string) error {
		h := remote.Hour{Digest: row[2]}
		number, err := strconv.ParseInt(row[0], 10, 64)
		if number > 0 {
			h.At = time.Unix(number*3600, 0).UTC()
		}
		if err == nil {
			h.Rows, err = strconv.ParseInt(row[1], 10, 64)
		}
		if hours = append(hours, h); err != nil {
			return errNoRow
		}
		return nil
	})
	return hours, err
}

// Copy writes the rows as CSV; see [remote.Table].
func (t *Table) Copy(ctx context.Context, q remote.Query, w io.Writer) error {
	s, out := t.selection(q), csv.NewWriter(w)
	if err := out.Write(s.names()); err != nil {
		return err
	}
	if err := t.selectRows(ctx, s.terms(), "FROM "+t.from+" WHERE "+s.rows(), out.Write); err != nil {
		return err
	}
	out.Flush()
	return out.Error()
}
