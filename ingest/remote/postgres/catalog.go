package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/hindcast/hindcast/ingest/remote"
	"github.com/hindcast/hindcast/internal/phrase"
)

const relationsSQL = `SELECT c.oid, nspname, relname, pg_table_is_visible(c.oid), relispartition
	FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
	WHERE relkind IN ('r', 'v', 'm', 'p', 'f') AND nspname <> 'information_schema' AND nspname !~ '^pg_'`

// A type is known by the function that prints it, which a domain shares with its base type.
const columnsSQL = `SELECT attname, proname, has_column_privilege(attrelid, attnum, 'SELECT')
	FROM pg_attribute JOIN pg_type t ON t.oid = atttypid JOIN pg_proc p ON p.oid = typoutput
	WHERE attrelid = %s::oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum`

// relation is a table or a view of any kind.
type relation struct {
	oid, schema, name string
	// visible is set if its name alone finds it.
	visible, partition bool
}

func (r relation) String() string {
	if r.visible {
		return r.name
	}
	return r.schema + "." + r.name
}

func (r relation) sql() string { return identifier(r.schema) + "." + identifier(r.name) }

// spellings are the ways to name it, with or without SQL's quotes.
func (r relation) spellings() []string {
	return []string{r.name, identifier(r.name), r.schema + "." + r.name, r.schema + "." + identifier(r.name), r.sql()}
}

type column struct {
	name string
	columnType
	readable bool
}

type columnType struct {
	kind remote.Kind
	// cell turns a value into what the CSV holds, if that is not how Postgres prints it.
	cell string
	// document turns a value into jsonb in a way that cannot fail. Without it the value is parsed as text.
	document     string
	whole, zoned bool
}

// columnTypes goes by the function that prints a type. Any other is text.
var columnTypes = map[string]columnType{
	"int2out":       {kind: remote.Number, whole: true},
	"int4out":       {kind: remote.Number, whole: true},
	"int8out":       {kind: remote.Number, whole: true},
	"float4out":     {kind: remote.Number},
	"float8out":     {kind: remote.Number},
	"numeric_out":   {kind: remote.Number},
	"timestamp_out": {kind: remote.Time},
	// DuckDB reads a Z much faster than +00.
	"timestamptz_out": {kind: remote.Time, zoned: true, cell: "(%s AT TIME ZONE 'UTC')::text || 'Z'"},
	"cash_out":        {cell: "%s::numeric"},
	"boolout":         {cell: "%s::text"},
	"bpcharout":       {cell: "%s::text"},
	"json_out":        {kind: remote.Nested},
	// The empty path takes the value out of TOAST once, and not again for each key.
	"jsonb_out":  {kind: remote.Nested, document: "%s #> '{}'"},
	"array_out":  {kind: remote.Nested, cell: "to_json(%s)", document: "to_jsonb(%s)"},
	"record_out": {kind: remote.Nested, cell: "to_json(%s)", document: "to_jsonb(%s)"},
	"hstore_out": {kind: remote.Nested, cell: "to_json(%s)", document: "to_jsonb(%s)"},
}

// find begins the transaction, and looks up the table and its columns. A name from the URL is never sent to the server.
func (t *table) find(ctx context.Context, usual []string) error {
	rows, err := t.ask(ctx, beginSQL+"; SHOW server_version_num")
	if err != nil {
		return catalogFault(err)
	}
	if t.version, err = strconv.Atoi(rows[0][0]); err != nil {
		return err
	}
	if rows, err = t.ask(ctx, relationsSQL); err != nil {
		return catalogFault(err)
	}
	all := make([]relation, len(rows))
	for i, row := range rows {
		all[i] = relation{oid: row[0], schema: row[1], name: row[2], visible: row[3] == "t", partition: row[4] == "t"}
	}
	if t.relation, err = choose(all, t.address.Table, usual); err != nil {
		return err
	}
	if rows, err = t.ask(ctx, fmt.Sprintf(columnsSQL, literal(t.relation.oid))); err != nil {
		return catalogFault(err)
	}
	for _, row := range rows {
		t.columns = append(t.columns, column{row[0], columnTypes[row[1]], row[2] == "t"})
	}
	return nil
}

// choose returns the relation that was asked for, or else the only one with a usual name.
func choose(all []relation, asked string, usual []string) (relation, error) {
	if asked != "" {
		usual = []string{asked}
	}
	var found []relation
	for _, name := range usual {
		found = append(found, named(all, name)...)
	}
	listed := slices.DeleteFunc(slices.Clone(all), func(r relation) bool { return r.partition })
	switch {
	case len(found) == 1:
		return found[0], nil
	case len(found) > 1:
		return relation{}, fmt.Errorf("the log may be any of the tables %s; name one in full, as in table=%s", list(found), found[0])
	case len(listed) == 0:
		return relation{}, errors.New("the database has no tables; check its name, which follows the host")
	case asked == "":
		return relation{}, fmt.Errorf("name the log's table, as in ?table=NAME; the database has %s", list(listed))
	}
	return relation{}, fmt.Errorf("the database has no table %q; set table= to one of %s", asked, list(listed))
}

// named returns the relations that a name fits best. Its own letter case comes first, and then the search path.
func named(all []relation, name string) (found []relation) {
	for _, fits := range []func(string) bool{
		func(s string) bool { return s == name },
		func(s string) bool { return strings.EqualFold(s, name) },
	} {
		var visible []relation
		for _, r := range all {
			if slices.ContainsFunc(r.spellings(), fits) {
				if found = append(found, r); r.visible {
					visible = append(visible, r)
				}
			}
		}
		if len(visible) > 0 {
			return visible
		}
		if len(found) > 0 {
			break
		}
	}
	return found
}

func list(relations []relation) string {
	names := map[string]bool{}
	for _, r := range relations {
		names[r.String()] = true
	}
	return phrase.List(names)
}

func (t *table) Columns() []remote.Column {
	columns := make([]remote.Column, len(t.columns))
	for i, c := range t.columns {
		columns[i] = remote.Column{Name: c.name, Kind: c.kind, Zoned: c.zoned}
	}
	return columns
}

func (t *table) column(name string) (column, error) {
	if i := slices.IndexFunc(t.columns, func(c column) bool { return c.name == name }); i >= 0 {
		return t.columns[i], nil
	}
	return column{}, fmt.Errorf("the table %s has no column %q", t.relation, name)
}
