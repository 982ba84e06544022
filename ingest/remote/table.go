package remote

import (
	"context"
	"io"
	"time"
)

// Table is a log in a database. It only ever reads, and each method ends with a [StallError] if the server goes silent.
type Table interface {
	// Name is the table's, for a person.
	Name() string
	Columns() []Column
	// Hours counts on the server the rows that q selects, by the hour of their start, in order of time.
	// Rows without a start, or all of them if q names no such column, are one entry with a zero time.
	Hours(ctx context.Context, q Query) ([]Hour, error)
	// Copy writes the rows that q selects as CSV, with commas, and a header of the picked columns' names.
	// Times are in UTC or have their offset, nested values are JSON, and NULL is an empty cell.
	Copy(ctx context.Context, q Query, w io.Writer) error
	Close() error
}

// Opener connects to the table that an address names. If it names none, that is the only one of the usual names that the database has.
type Opener func(ctx context.Context, a *Address, usual []string) (Table, error)

// Column is a column of a table.
type Column struct {
	Name string
	Kind Kind
	// Zoned is set on a time whose type has a zone. It is copied with its offset.
	Zoned bool
	// TimeInText is set on text that holds times in ISO 8601, if the server can compare them.
	TimeInText bool
}

// Kind is what a column holds.
type Kind int

// The kinds.
const (
	Text Kind = iota
	Number
	Time
	Nested // JSON, a map or a row
)

// Pick is a column to read.
type Pick struct {
	Column string
	// Keys, if there are any, are the only parts of the column's JSON that may leave the server. Each is a path, in which a
	// number is a place in a list. A key that is absent stays absent, and one that is null stays null. Text that is not JSON gives NULL.
	Keys [][]string
	// Present are keys of the top level whose values stay on the server: each that is there comes as null.
	Present []string
	// Like, for a flat object such as a span's attributes, is a regular expression. The keys that it matches in full may leave the server too.
	Like string
	// Longest, if not 0, makes NULL of a value of more bytes.
	Longest int
}

// Cuts reports whether only some keys of the column are wanted.
func (p Pick) Cuts() bool { return p.Keys != nil || p.Present != nil || p.Like != "" }

// Query selects rows and columns.
type Query struct {
	Picks []Pick
	// Start names the column with a row's start, if the server can compare it: one of kind Time, one with TimeInText, or a Number of Unix
	// seconds, ms, µs or ns, each value's unit going by its size. A Time without a zone is in UTC.
	Start string
	// From and To keep the rows that start in [From, To), and either may be zero. With Undated, only those without a start are kept.
	From, To time.Time
	Undated  bool
	// Where is a further condition in the server's own SQL, or empty. It comes from a format, never from a user.
	Where string
	Filter
}

// OnlyUndated returns the query for the rows whose start the server cannot read. The code for files may.
func (q Query) OnlyUndated() Query {
	q.From, q.To, q.Undated = time.Time{}, time.Time{}, q.Start != ""
	return q
}

// Hour is the rows that start in one hour.
type Hour struct {
	At   time.Time
	Rows int64
	// Digest changes with the rows' starts and with how many of their picked cells are NULL.
	// So one row in the place of another shows, and so does one that is filled in when its call ends.
	Digest string
}
