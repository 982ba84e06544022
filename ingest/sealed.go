package ingest

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// A mapping's SQL may come from anyone, so a load that has some runs in a DuckDB of its own, which can reach only the
// store, the scratch folder and the inputs. DuckDB cannot lift such limits, and the store's own must go on to load and export.

func (m *mapping) hasSQL() bool { return m != nil && (len(m.Expressions) > 0 || m.Where != "") }

// sealed lends the store to a sealed DuckDB, and runs load with l connected to it.
func (l *loader) sealed(ctx context.Context, s *Store, inputs []file, load func() error) (err error) {
	if err := s.moveToDisk(ctx, l.conn); err != nil {
		return err
	}
	if err := l.exec(context.WithoutCancel(ctx), "USE memory; DETACH store"); err != nil {
		return readable(err)
	}
	own := l.conn
	defer func() {
		l.conn = own
		if lost := l.exec(context.WithoutCancel(ctx), s.attachSQL()+"; USE store"); lost != nil {
			err = errors.Join(err, s.openError(lost))
		}
	}()
	db, conn, err := s.openSealed(ctx, inputs)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, conn.Close(), db.Close()) }()
	l.conn = conn
	if err := l.udfs.register(conn); err != nil {
		return err
	}
	return load()
}

// openSealed attaches the store to a DuckDB that has no network, no extensions to load and no other files.
func (s *Store) openSealed(ctx context.Context, inputs []file) (*sql.DB, *sql.Conn, error) {
	var paths []string
	for _, f := range inputs {
		paths = append(paths, f.path, unglobbed(f.path))
	}
	db, err := sql.Open("duckdb", settings())
	if err != nil {
		return nil, nil, err
	}
	conn, err := db.Conn(ctx)
	if err != nil {
		return nil, nil, errors.Join(err, db.Close())
	}
	// DuckDB would lift a cast that is written twice out of its TRY, and its error would quote the cell.
	_, err = conn.ExecContext(ctx, fmt.Sprintf(`%s; USE store; SET disabled_optimizers = 'common_subexpressions';
		SET allowed_directories = [%s]; SET allowed_paths = [%s];
		SET enable_external_access = false; SET lock_configuration = true`,
		s.setupSQL("sealed-spill"), Quote(s.scratch.dir), quoteList(slices.Compact(paths))))
	if err != nil {
		return nil, nil, errors.Join(s.openError(err), conn.Close(), db.Close())
	}
	return db, conn, nil
}

// tableFunctions are those that a load needs. Others change settings even when they are locked.
var tableFunctions = []string{"read_csv", "read_json", "read_parquet", "read_arrow_file", "unnest"}

// readingOnly passes on only queries that do nothing but read. The seal is not enough, since DuckDB may write to any file that it may read.
type readingOnly struct{ l *loader }

func (r readingOnly) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	if err := r.l.checkReadsOnly(ctx, query); err != nil {
		return nil, err
	}
	return r.l.conn.QueryContext(ctx, query, args...)
}

// checkReadsOnly has DuckDB parse query, and refuses it unless it is one SELECT over the inputs.
func (l *loader) checkReadsOnly(ctx context.Context, query string) error {
	var text string
	if err := l.conn.QueryRowContext(ctx, "SELECT json_serialize_sql(?::VARCHAR, skip_null := true, skip_empty := true)::VARCHAR", query).Scan(&text); err != nil {
		return err
	}
	parsed := gjson.Parse(text)
	if parsed.Get("error_type").Str == "parser" {
		line, _, _ := strings.Cut(parsed.Get("error_message").Str, "\n")
		return errors.New(line)
	}
	if parsed.Get("statements.#").Int() != 1 {
		return errors.New("a mapping's SQL may be an expression, and never a statement")
	}
	// Inside a string the quotes are escaped, so only a node of the tree matches.
	for _, node := range strings.Split(text, `{"type":"TABLE_FUNCTION",`)[1:] {
		if name := gjson.Get("{"+node, "function.function_name").Str; !slices.Contains(tableFunctions, name) {
			return fmt.Errorf("a mapping's SQL may not call the table function %s", name)
		}
	}
	return nil
}
