package proxy

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"sort"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/tidwall/gjson"

	"github.com/hindcast/hindcast/routing"
	"github.com/hindcast/hindcast/routing/live"
)

// Restored says what [RestoreBudgets] found.
type Restored struct {
	// Files are the logs that were read, and Attempts the fallback attempts of today that they held.
	Files    []string
	Attempts int
	// Problems say why the budgets may have more left than they should.
	Problems []string
}

// RestoreBudgets charges the transport's fallback budgets with today's spend in the log at
// path and in the files that it was rotated to. Call it before the first request.
func RestoreBudgets(transport *live.Transport, path string) (r Restored) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		r.Problems = []string{path + " is not a file and cannot be read back, so every restart refills the fallback budgets; log to a file to keep them"}
		return r
	}
	ledger := transport.Ledger()
	siblings, err := rotated(path)
	if err != nil {
		r.Problems = append(r.Problems, fmt.Sprintf("the fallback budgets leave out any rotated logs: %v", err))
	}
	for _, name := range append([]string{path}, siblings...) {
		info, err := os.Stat(name)
		if errors.Is(err, os.ErrNotExist) || err == nil && (!info.Mode().IsRegular() || info.Size() == 0 || info.ModTime().Before(ledger.Since.Add(-clockSlack))) {
			continue
		}
		if err := readLog(name, ledger); err != nil {
			r.Problems = append(r.Problems, fmt.Sprintf("the fallback budgets may leave out spend in %s: %v", name, err))
		} else {
			r.Files = append(r.Files, name)
		}
	}
	if r.Attempts = ledger.Attempts; ledger.Unknown > 0 {
		r.Problems = append(r.Problems, fmt.Sprintf("the fallback budgets leave out %d of today's attempts, which have no cost in the log and no price in the policy", ledger.Unknown))
	}
	return r
}

// clockSlack allows for a clock that was set back, and for rows that were written a little out of turn.
const clockSlack = 10 * time.Minute

// rotated returns the files beside a log that have its name with something added: attempts.jsonl.2.gz,
// attempts.jsonl-20260301, attempts.1.jsonl or attempts-2026-03-01.jsonl. attempts-2.jsonl is taken to be another replica's.
func rotated(path string) (names []string, err error) {
	folder, name := filepath.Dir(path), filepath.Base(path)
	extension := filepath.Ext(name)
	pattern, err := regexp.Compile(fmt.Sprintf(`^(%s[._-].+|%s(\.\d+|[._-]\d{4}-?\d\d-?\d\d.*)%s(\.\w+)?)$`,
		regexp.QuoteMeta(name), regexp.QuoteMeta(strings.TrimSuffix(name, extension)), regexp.QuoteMeta(extension)))
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(folder)
	for _, entry := range entries {
		if pattern.MatchString(entry.Name()) {
			names = append(names, filepath.Join(folder, entry.Name()))
		}
	}
	return names, err
}

func readLog(name string, ledger *live.Ledger) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	var rows io.Reader
	switch filepath.Ext(name) {
	case ".gz":
		rows, err = gzip.NewReader(file)
	case ".bz2":
		rows = bzip2.NewReader(file)
	case ".zst":
		var unpacked *zstd.Decoder
		if unpacked, err = zstd.NewReader(file); err == nil {
			defer unpacked.Close()
			rows = unpacked
		}
	default:
		rows, err = rowsSince(file, ledger.Since.Add(-clockSlack))
	}
	if err != nil {
		return err
	}
	return ledger.Read(rows)
}

// rowsSince returns the part of a log that was written since a time. Requests are logged
// as they end, so a binary search finds it, however long the log is.
func rowsSince(file *os.File, since time.Time) (io.Reader, error) {
	const blockBytes = 64 << 10
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if !startsWithRow(file) {
		return nil, errors.New("it is not a log that serve wrote, plain or packed by gzip, zstd or bzip2")
	}
	older := sort.Search(int(info.Size()/blockBytes), func(block int) bool {
		// A block that shows no time counts as recent, which only means that more is read.
		ended, ok := firstRequestEnd(io.NewSectionReader(file, int64(block)*blockBytes, blockBytes))
		return !ok || !ended.Before(since)
	})
	from := int64(max(older-1, 0)) * blockBytes
	return io.NewSectionReader(file, from, info.Size()-from), nil
}

func firstRequestEnd(block io.Reader) (ended time.Time, ok bool) {
	for lines := bufio.NewScanner(block); lines.Scan(); {
		line := lines.Bytes()
		if row := gjson.ParseBytes(line); bytes.HasPrefix(line, []byte(rowStart)) && gjson.ValidBytes(line) && row.Get("event").Str == routing.EventRequest {
			started := row.Get("started_at").Time()
			return started.Add(time.Duration(row.Get("latency_ms").Num * float64(time.Millisecond))), !started.IsZero()
		}
	}
	return ended, false
}
