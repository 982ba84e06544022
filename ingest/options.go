package ingest

import (
	"io"
	"time"

	"github.com/hindcast/hindcast/ingest/remote"
	"github.com/hindcast/hindcast/ingest/sample"
	"github.com/hindcast/hindcast/internal/warning"
)

// Options adjust a load. The zero value recognises each file's format and keeps every row.
type Options struct {
	From      string   // one of [Formats], instead of recognising it
	Map       string   // a mapping file, for a table in no known format
	Rules     string   // a file of classification rules; see routing.ParseRules
	Labels    []string // further columns to keep, as label_<name>
	Checks    []string // side files of validation results and quality scores, by request id
	Evidence  []Evidence
	Arms      *Arms     // a canary's, to keep for [Store.SelectArms]
	DateOrder DateOrder // needed only if no date in a file shows it

	// Since, Until and Workloads skip what is not needed, without reading it where Parquet allows.
	// Rows within [WindowMargin] of the window are kept, so that its requests stay whole.
	Since, Until time.Time
	Workloads    []string

	// Purpose says whether a sample may stand for a very large table.
	Purpose sample.Purpose

	Stdin    io.Reader               // what the path "-" reads
	Progress func(done, total int64) // an estimate, in bytes of input; called from any goroutine
}

// WindowMargin is how far outside [Options.Since] and [Options.Until] rows are still loaded.
const WindowMargin = remote.LongestRequest

// Evidence is a benchmark run of a route. It informs predictions and is not counted as traffic.
type Evidence struct{ Route, Path string }

// Summary says what a load did.
type Summary struct {
	Sources    []Source     `json:"sources"`
	Added      int64        `json:"added"`
	Duplicates int64        `json:"duplicates"`
	Rejected   int64        `json:"rejected"`
	Rejects    []Reject     `json:"rejects"`   // up to 1,000 of each file
	Omissions  []Omission   `json:"omissions"` // what could not be read, and may hold calls
	Checks     int64        `json:"checks"`    // results read from side files
	Warnings   warning.List `json:"warnings"`
	// Sample is nil unless one was read in the place of a table.
	Sample *sample.Drawn `json:"-"`
}

// Source is a set of files of one format that were read together.
type Source struct {
	Name       string `json:"name"`
	Format     string `json:"format"`
	Files      int    `json:"files"`
	Rows       int64  `json:"rows"` // added to the store
	Duplicates int64  `json:"duplicates"`
	Rejected   int64  `json:"rejected"`
	Advice     string `json:"advice,omitempty"` // the step that would make the log show more
}
