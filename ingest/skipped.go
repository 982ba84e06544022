package ingest

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/hindcast/hindcast/internal/warning"
)

// A folder holds more than logs. Of the files that cannot be read, those that may hold
// calls become omissions, others named like logs get a warning, and the rest nothing.

// passOver accounts for the files that were not read beside sources. If there are no sources, it gives the reason.
func (l *loader) passOver(unread []probed, sources []*source, isTraffic bool) error {
	if len(unread) == 0 {
		return nil
	}
	near := newNeighbours(sources)
	var doubts, others []error
	for _, r := range unread {
		f := r.files[0]
		if errors.Is(r.err, errEmptyFile) && f.size == 0 && packedEnding.MatchString(f.name) {
			r.err = endsEarly.beforeAnyRow()
		}
		switch named := f.meantAsLog(); {
		case errors.Is(r.err, errEmptyFile):
			if named {
				l.warnf(warning.Caution, "%s is empty", f.name)
			}
		case r.isReport():
		case near.mayHoldCalls(r):
			doubts = append(doubts, naming(f.name, r.err))
			if isTraffic {
				l.skipped = append(l.skipped, skippedFile(f, strings.TrimPrefix(firstLine(naming(f.name, r.err)), f.name+": ")))
			}
		case named:
			others = append(others, naming(f.name, r.err))
		}
	}
	skipped := append(doubts, others...)
	noLogs := len(sources) == 0 && (!isTraffic || !l.fetched.met)
	if noLogs && len(skipped) > 0 {
		return skipped[0]
	}
	if i := slices.IndexFunc(unread, func(r probed) bool { return !errors.Is(r.err, errEmptyFile) }); i >= 0 && noLogs {
		return noLogsIn(unread[i].files[0].folder())
	}
	for _, err := range skipped {
		l.warn(warning.Caution.About("", "skipped %s", firstLine(err)))
	}
	return nil
}

func firstLine(err error) string {
	line, _, _ := strings.Cut(err.Error(), "\n")
	return line
}

var errBackup = errors.New("it may be a backup of the log beside it; remove it, or name it to have it read")

// isBackup reports whether f is such a copy as an editor leaves. Read with its original, each edited row would count twice.
func (f file) isBackup() bool {
	if !f.inFolder || !backupEnding.MatchString(f.origin) {
		return false
	}
	_, err := os.Stat(backupEnding.ReplaceAllString(f.origin, ""))
	return err == nil || f.backup
}

// isReport reports whether hindcast wrote t, with --format json.
func (t *table) isReport() bool { return t.has("format_version") && t.has("command") }

// checkBelongs refuses a file of a folder that --from or --map was plainly not meant for.
func (l *loader) checkBelongs(t *table) error {
	namedAsLog := t.files[0].meantAsLog()
	if l.mapping == nil {
		if !namedAsLog && !l.forced.fits(t) {
			return fmt.Errorf("it is not in the %s format", l.forced.Name)
		}
		return nil
	}
	s, present := &selection{table: t}, 0
	for _, name := range l.mapping.Columns {
		if _, ok := s.path(name); ok {
			present++
		}
	}
	// With most of the columns it is a log, in which a key may come late or the mapping have a mistake.
	if _, err := l.mapping.terms(s); err != nil && 2*present <= len(l.mapping.Columns) {
		return err
	}
	if t.isReport() || t.nameless && !namedAsLog || !slices.ContainsFunc(t.columns, func(c column) bool { return l.mapping.mentions(c.name) }) && !t.has("latency_ms") {
		return fmt.Errorf("it has none of the mapping's columns; it has %s", t.columnList())
	}
	return nil
}

// neighbours are the logs that were read, by which a file that was not is judged.
type neighbours struct {
	sources  []*source
	families map[fileName]bool
}

func newNeighbours(sources []*source) neighbours {
	n := neighbours{sources, map[fileName]bool{}}
	for _, src := range sources {
		for _, f := range src.files {
			for _, name := range f.names() {
				n.families[plainName(name).family()] = true
			}
		}
	}
	return n
}

var (
	anyTime   = regexp.MustCompile(`\d{4}-\d\d-\d\d[T ]\d\d:\d\d|\d[./]\d{4} \d?\d:\d\d|\b1\d{9}`)
	logfmtKey = regexp.MustCompile(`[\w.]+=`)
)

// mayHoldCalls judges a file that was not read: by its name, by why, by its columns, and last by its first bytes.
func (n neighbours) mayHoldCalls(r probed) bool {
	f := r.files[0]
	name := plainName(f.name)
	_, isArchive := errors.AsType[archiveError](r.err)
	_, fromDisk := errors.AsType[*fs.PathError](r.err)
	switch {
	case n.families[name.family()]:
		return true
	case isArchive:
		return name.isLog() || name.ending == "" || packedEnding.MatchString(f.name)
	case fromDisk:
		return name.isLog() || name.ending == ""
	case len(r.columns) > 0 && !r.nameless:
		return r.mayHoldCalls() || slices.ContainsFunc(n.sources, r.sharesColumns)
	case r.container.isColumnar():
		return true
	case errors.Is(r.err, errBinary):
		return name.isLog() && name.ending != "log" // a crash can leave zeros where text was
	}
	var head []byte
	_ = f.read(func(r *bufio.Reader) error { // it was read a moment ago
		head, _ = r.Peek(headBytes)
		return nil
	})
	keys := quotedKeys(head)
	for _, key := range logfmtKey.FindAll(head, maxColumns) {
		keys = append(keys, strings.TrimSuffix(string(key), "="))
	}
	if t := tableOf(keys); t.mayHoldCalls() || slices.ContainsFunc(n.sources, t.sharesColumns) {
		return true
	}
	if r.container.isJSON() {
		return name.ending == "jsonl" || name.ending == "ndjson"
	}
	// What is left may be rows without their header. The first line may be a piece of one.
	lines := bytes.SplitN(head, []byte("\n"), 3)
	return slices.ContainsFunc(lines[:min(len(lines), 2)], func(line []byte) bool {
		return anyTime.Match(line) && (name.ending == "csv" || name.ending == "tsv" || slices.ContainsFunc(n.sources, func(src *source) bool {
			return src.container == csvFile && bytes.Count(line, []byte(string(src.delimiter)))+1 >= len(src.columns)
		}))
	})
}

// tableOf returns a table with the given columns, and nothing else.
func tableOf(names []string) *table {
	t := &table{}
	for _, name := range names {
		t.addColumn(column{name, "VARCHAR"})
	}
	return t
}

// mayHoldCalls reports whether t has a known format, or columns that tell of single calls to models.
func (t *table) mayHoldCalls() bool {
	if slices.ContainsFunc(formats, func(f *format) bool { return f.fits(t) }) {
		return true
	}
	guesses := guessColumns(t)
	has := func(fields ...string) bool {
		return slices.ContainsFunc(fields, func(field string) bool { return guesses[field] != "" })
	}
	ofModels := has("model", "provider", "route", "input_tokens", "output_tokens")
	totals := t.has("requests") || t.has("attempts")
	return ofModels && (has("latency_ms", "ended_at") || has("started_at") && !totals && has("operation_id", "outcome", "status_code", "input_tokens", "output_tokens"))
}

// sharesColumns reports whether t has most of the columns of a log.
func (t *table) sharesColumns(log *source) bool {
	shared := 0
	for _, c := range log.columns {
		if t.has(c.name) {
			shared++
		}
	}
	return shared >= 2 && 2*shared > len(log.columns)
}

func skippedFile(f file, cause string) omission {
	o := omission{Omission: Omission{File: f.name, Cause: cause}, path: f.origin}
	// Rotation renames a file, and changes neither of these.
	o.mark = markOf(fmt.Sprint(f.size, f.modified.UnixNano()))
	if first, last, ok := f.folderTimes(); ok {
		o.earliest, o.latest = first, last
	} else if !f.modified.IsZero() {
		o.latest = f.modified.Add(widestZone)
	}
	return o
}
