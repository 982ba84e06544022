package ingest

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"slices"

	"golang.org/x/sync/errgroup"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// headBytes of a file are enough to tell its container.
const headBytes = 32 << 10

var (
	errEmptyFile = errors.New("the file is empty")
	errBinary    = errors.New("this binary file is not Parquet or Arrow; logs are CSV, JSON, Parquet or Arrow IPC, and traces OTLP JSON")
)

// probed is what the head of one file showed. With an error, the table has what was learnt before it.
type probed struct {
	*table
	err error
}

// probeAll reads the heads of files to learn their layouts and columns.
func (l *loader) probeAll(ctx context.Context, files []file) []probed {
	results := make([]probed, len(files))
	inParallel(len(files), func(i int) { results[i].table, results[i].err = l.probeHead(ctx, files[i]) })
	l.describeColumnar(ctx, results)
	return results
}

// inParallel calls do for each index below n.
func inParallel(n int, do func(i int)) {
	var group errgroup.Group
	group.SetLimit(threads())
	for i := range n {
		group.Go(func() error { do(i); return nil })
	}
	_ = group.Wait() // none fails
}

// probeHead does the part of probing that needs no DuckDB. A file that DuckDB could not read as it is gives way to a copy.
func (l *loader) probeHead(ctx context.Context, f file) (*table, error) {
	t := &table{looks: map[string]string{}}
	var decoded *file
	replace := func(text io.Reader) error {
		plain, err := l.spool.copyOf(f, func(w *bufio.Writer) error {
			_, err := io.Copy(w, interruptible{ctx, text})
			return err
		})
		plain.fault, decoded = f.fault, &plain
		return err
	}
	err := f.read(func(r *bufio.Reader) error {
		head, err := r.Peek(headBytes)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		switch text := bytes.TrimSpace(head); {
		case hasPrefix(head, byteOrderMark, "\xff\xfe", "\xfe\xff"):
			return replace(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
		case hasPrefix(head, "\x00\x00\x00\x00\x00\x00\x00\x00") && f.meantAsLog():
			// After logrotate's copytruncate, a program that does not append writes on past a hole.
			skipZeros(r)
			return replace(r)
		case hasPrefix(head, "PAR1"):
			t.container = parquetFile
		case hasPrefix(head, arrowFileMagic, arrowStreamMagic):
			t.container = arrowFile
		case hasPrefix(head, "PK\x03\x04"):
			return archiveError("this is a spreadsheet or zip archive; save it as CSV, or unpack it")
		case foreignArchive(head) != "":
			return archiveError(foreignArchive(head) + " archives are not read; unpack it")
		case hasPrefix(head, "SQLite format 3"):
			return errors.New("this is an SQLite database; export the table with: sqlite3 -json FILE 'SELECT * FROM logs'")
		case bytes.Count(head[:min(len(head), 512)], []byte{0}) > 1: // one may have strayed into a cell
			return errBinary
		case len(text) == 0 && err != nil:
			return errEmptyFile
		case len(text) == 0 || looksLikeJSON(text):
			return t.probeJSON(r, l.probeDepth())
		default:
			return t.probeCSV(r)
		}
		return nil
	})
	if decoded != nil && err == nil {
		return l.probeHead(ctx, *decoded)
	}
	f.rows = f.textSize() / int64(cmp.Or(t.rowBytes, usualRowBytes))
	if t.container == csvFile {
		f.shape = &shape{columns: slices.Clone(t.columns)}
	}
	t.files, t.compression = []file{f}, f.compression
	switch {
	case t.container.isColumnar() && f.compression != "none":
		return t, archiveError("unpack it first: only text files are read through " + f.compression)
	case f.fault != "" && !f.salvaged:
		return l.probeSalvaged(ctx, t)
	case f.fault != "" && err != nil:
		return t, f.fault.beforeAnyRow()
	}
	return t, err
}

func skipZeros(r *bufio.Reader) {
	for {
		head, _ := r.Peek(headBytes) // an error comes again with the next read
		zeros := len(head) - len(bytes.TrimLeft(head, "\x00"))
		if _, err := r.Discard(zeros); err != nil || zeros < headBytes {
			return
		}
	}
}

// probeDepth is how many bytes of JSON are searched for keys. A format knows
// its keys, but a mapping or label may name one that few rows have.
func (l *loader) probeDepth() int {
	if l.opts.Map != "" || len(l.opts.Labels) > 0 || l.opts.Arms.byField() {
		return 4 << 20
	}
	return 64 << 10
}

func hasPrefix(data []byte, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(p string) bool { return bytes.HasPrefix(data, []byte(p)) })
}
