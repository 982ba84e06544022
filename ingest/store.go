// Package ingest loads attempt logs into a DuckDB store.
//
// Open a [Store], [Store.Load] files into it, and query the views log and
// attempts through [Store.DB]. docs/store.md describes the schema.
//
// Every input takes one path. A probe reads the head of each file to learn its
// layout and columns; DuckDB's own reader parses it; a format, which is one SQL
// query, renames its columns to the native fields; and shared SQL converts,
// checks and classifies them. Rows then lose their duplicates, are linked into
// requests, and become a part: a table with only the columns that the input has.
// The views unite the parts.
package ingest

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"

	"github.com/duckdb/duckdb-go/v2"

	"github.com/hindcast/hindcast/ingest/remote"
)

// DefaultPath is where commands look for the store.
const DefaultPath = "hindcast.duckdb"

// ErrNoStore is wrapped by the error of [OpenReadOnly] when nothing is at the path.
var ErrNoStore = errors.New("no store")

// settings keep DuckDB offline and leave the Go side room under 4 GiB. Past the memory limit
// DuckDB spills to the store's scratch folder, but each thread's read buffers must fit under it.
// Vacuuming would write a freshly loaded CSV a second time, to merge its short row groups.
// The file cache would keep a block for every Parquet file that was opened.
func settings() string {
	return "?autoinstall_known_extensions=false&autoload_known_extensions=false&memory_limit=2GiB&max_vacuum_tasks=0" +
		"&enable_external_file_cache=false&threads=" + strconv.Itoa(threads())
}

func threads() int {
	const maxThreads = 8
	return min(runtime.GOMAXPROCS(0), maxThreads)
}

// Store is an open DuckDB database of attempts. Queries may run concurrently; loads may not.
type Store struct {
	db       *sql.DB
	path     string // empty for a throw-away store
	scratch  *scratch
	readOnly bool
	created  bool     // Open made the file, and Close removes it unless a load succeeded
	empty    bool     // its schema is new, and no load has succeeded
	onDisk   bool     // a throw-away store has moved to a scratch file
	sampled  bool     // it holds a sample, and is to use little memory
	inputs   []string // the files that were read since it was opened
	udfs     *functions
	// version, once [Store.SelectArms] has set it, is SQL that stands for policy_version.
	version string
	// armPlaces are where the last load saw a canary's arms named, if not where it was told.
	armPlaces []armPlace
	// overlay makes an older store that is open for reading look current. Every connection runs it.
	overlay string
}

// Open opens the store at path for loading, and creates it if there is none.
// Only one process can hold a store this way.
func Open(ctx context.Context, path string) (*Store, error) {
	// DuckDB refuses an empty file, such as mktemp or a kill at the very start leaves.
	if info, err := os.Lstat(path); err == nil && info.Mode().IsRegular() && info.Size() == 0 {
		_ = os.Remove(path) // if it stays, it is refused below
	}
	err := checkStoreFile(path)
	created := errors.Is(err, ErrNoStore)
	if err != nil && !created {
		return nil, err
	}
	return open(ctx, &Store{path: path, created: created})
}

// OpenReadOnly opens an existing store for queries. Many processes can do so at once.
func OpenReadOnly(ctx context.Context, path string) (*Store, error) {
	if err := checkStoreFile(path); err != nil {
		return nil, err
	}
	return open(ctx, &Store{path: path, readOnly: true})
}

// OpenTemp opens an empty store that is gone once closed.
func OpenTemp(ctx context.Context) (*Store, error) { return open(ctx, &Store{}) }

// DB gives SQL access to the store. Close the Store, not the DB.
func (s *Store) DB() *sql.DB { return s.db }

// Close releases the store and removes its scratch files.
func (s *Store) Close() error {
	err := errors.Join(s.db.Close(), s.scratch.remove())
	if s.created && s.empty {
		err = errors.Join(err, os.Remove(s.path), os.RemoveAll(s.path+".wal"))
	}
	return err
}

// checkStoreFile refuses anything but a DuckDB file, since DuckDB would open a CSV as a database.
func checkStoreFile(path string) error {
	if remote.IsURL(path) {
		return fmt.Errorf("--db names a store on this machine; give %s as an argument, in the place of a log file", remote.Redact(path))
	}
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w at %s; name log files, or load them with: hindcast ingest FILE... --db %s", ErrNoStore, path, path)
	}
	if err != nil {
		return err
	}
	defer f.Close()
	head := make([]byte, 12)
	if _, err := io.ReadFull(f, head); err != nil || string(head[8:]) != "DUCK" {
		return fmt.Errorf("%s is not a hindcast store; give log files as arguments, not with --db", path)
	}
	return nil
}

func open(ctx context.Context, s *Store) (*Store, error) {
	var err error
	if s.scratch, err = newScratch(); err != nil {
		return nil, err
	}
	attached := false
	connector, err := duckdb.NewConnector(settings(), func(conn driver.ExecerContext) error {
		statements := "USE store;" + s.overlay
		if !attached {
			statements = s.setupSQL("spill") + ";" + statements
		}
		_, err := conn.ExecContext(context.WithoutCancel(ctx), statements, nil)
		return err
	})
	if err != nil {
		return nil, errors.Join(err, s.scratch.remove())
	}
	s.db = sql.OpenDB(connector)
	if err = s.db.PingContext(ctx); err != nil {
		s.created = false // if a file is there now, it is another process's
		return nil, errors.Join(s.openError(err), s.Close())
	}
	attached = true
	if err := s.checkSchema(ctx); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// setupSQL attaches the store to a new in-memory database, so that any path is legal
// and a throw-away store can move to disk. spill names a folder within the scratch folder.
func (s *Store) setupSQL(spill string) string {
	return "SET temp_directory = " + Quote(filepath.Join(s.scratch.dir, spill)) + "; SET GLOBAL TimeZone = 'UTC';" + s.attachSQL()
}

func (s *Store) attachSQL() string {
	path := s.path
	if s.onDisk {
		path = filepath.Join(s.scratch.dir, "store.duckdb")
	}
	if path == "" {
		return "ATTACH ':memory:' AS store"
	}
	// An absolute path cannot be taken for a URL or an extension's prefix.
	if abs, err := filepath.Abs(path); err == nil {
		path = abs
	}
	if s.readOnly {
		return "ATTACH " + Quote(path) + " AS store (TYPE duckdb, READ_ONLY)"
	}
	// DuckDB's default file format, that of 1.0, compresses text more slowly.
	return "ATTACH " + Quote(path) + " AS store (TYPE duckdb, STORAGE_VERSION 'v1.3.0')"
}

func (s *Store) openError(err error) error {
	switch text := err.Error(); {
	case strings.Contains(text, "Could not set lock"):
		return fmt.Errorf("%s is in use by another process; wait for it to finish, or name another store with --db", s.path)
	case strings.Contains(text, "newer version"):
		return fmt.Errorf("%s was written by a newer hindcast; upgrade, or load the logs into a new store", s.path)
	}
	return fmt.Errorf("open %s: %w", s.path, readable(err))
}

// maxInMemory is the input size past which a throw-away store moves to a scratch
// file. Tables in memory load faster, but only those in a file are compressed.
const maxInMemory = 256 << 20

// makeRoom moves a throw-away store that is still empty to disk if size bytes of text are coming.
func (s *Store) makeRoom(ctx context.Context, conn *sql.Conn, size int64) error {
	if !s.empty || size <= maxInMemory {
		return nil
	}
	return s.moveToDisk(ctx, conn)
}

// moveToDisk moves a store that is in memory to a scratch file.
func (s *Store) moveToDisk(ctx context.Context, conn *sql.Conn) error {
	if s.path != "" || s.onDisk {
		return nil
	}
	s.onDisk = true
	statements := "USE memory; DETACH store;" + s.attachSQL() + "; USE store;" + schemaSQL()
	if !s.empty {
		statements = "USE memory; ALTER DATABASE store SET ALIAS TO earlier;" + s.attachSQL() + "; USE store; COPY FROM DATABASE earlier TO store; DETACH earlier"
	}
	_, err := conn.ExecContext(context.WithoutCancel(ctx), statements)
	return readable(err)
}

// Quote returns text as an SQL string literal.
func Quote(text string) string {
	return "'" + strings.NewReplacer("'", "''", "\x00", "").Replace(text) + "'"
}

// Ident returns name as a quoted SQL identifier.
func Ident(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// quoteList returns texts as the comma-separated inside of an SQL list.
func quoteList(texts []string) string {
	quoted := make([]string, len(texts))
	for i, text := range texts {
		quoted[i] = Quote(text)
	}
	return strings.Join(quoted, ", ")
}

// querier is a database or one of its connections.
type querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// eachRow scans every row of query into dest and calls visit.
func eachRow(ctx context.Context, q querier, query string, dest []any, visit func()) error {
	rows, err := q.QueryContext(ctx, query)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := rows.Scan(dest...); err != nil {
			return err
		}
		visit()
	}
	return rows.Err()
}

// column is a column of an input or a query, with its DuckDB type.
type column struct{ name, sqlType string }

// describe returns the columns of query without running it.
func describe(ctx context.Context, q querier, query string) ([]column, error) {
	var c column
	var columns []column
	err := eachRow(ctx, q, "SELECT column_name, column_type FROM (DESCRIBE "+query+"\n)", []any{&c.name, &c.sqlType},
		func() { columns = append(columns, c) })
	return columns, err
}
