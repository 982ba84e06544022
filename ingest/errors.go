package ingest

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/duckdb/duckdb-go/v2"

	"github.com/hindcast/hindcast/internal/yamlfile"
)

// explanations reword DuckDB's errors, by a phrase that they hold.
var explanations = [][2]string{
	{"No space left", "the disk is full; the store is as it was"},
	{"Could not write file", "a write failed, as on a full disk; the store is as it was"},
	{"state machine reached an invalid state", "its lines end in more than one way, or a quote is not closed; save it again as CSV"},
	{"maximum_object_size", "a JSON row is over 16 MiB; export it without prompts and outputs, one row to a line"},
	{"No magic bytes found at end", "the Parquet file is cut short"},
	{"Malformed JSON", "the JSON is not valid or is cut short; with one row to a line (JSON Lines), the good rows would load"},
	{"Out of Memory", "it needs more memory than the 2 GiB that DuckDB is given; load fewer files at a time"},
	{"JSON transform error", "the rows of this JSON are not all objects with distinct keys"},
}

// readable cuts a DuckDB error to its first line: the rest quotes SQL or the input, prompts and all.
func readable(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the file is cut short; copy it again, or unpack what is there and load that")
	}
	var dbErr *duckdb.Error
	if !errors.As(err, &dbErr) {
		return err
	}
	for _, e := range explanations {
		if strings.Contains(dbErr.Msg, e[0]) {
			return errors.New(e[1])
		}
	}
	line, _, _ := strings.Cut(dbErr.Msg, "\n")
	return errors.New(line)
}

// naming puts the name of an input before an error that does not start with one.
func naming(name string, err error) error {
	err = readable(err)
	if _, placed := errors.AsType[*yamlfile.Error](err); placed {
		return err
	}
	if first, _, _ := strings.Cut(name, " and "); strings.HasPrefix(err.Error(), first) {
		return err
	}
	return fmt.Errorf("%s: %w", name, err)
}
