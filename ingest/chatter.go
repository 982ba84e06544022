package ingest

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/hindcast/hindcast/internal/warning"
)

// A server's output has other lines among its calls: start-up messages, stack traces, JSON
// about other things. DuckDB gives a bad row for each, but leaving them out changes no figure.

// siftLines finds the bad rows of JSON Lines, takes those that are no calls off the tallies, and returns the others by the index of their file.
func (l *loader) siftLines(ctx context.Context, src *source, p part, tallies []tally) (map[int][]Reject, error) {
	var indexes []int
	for i, t := range tallies {
		if t.bad > 0 {
			indexes = append(indexes, i)
		}
	}
	if src.container != jsonLines || src.envelope != "" || len(indexes) == 0 {
		return nil, nil
	}
	query, err := l.badRows(ctx, src, p, indexes)
	if err != nil {
		return nil, err
	}
	bad, err := l.conn.QueryContext(ctx, query)
	if err != nil {
		return nil, err
	}
	defer bad.Close()
	var row, badRow, chatter int64
	var cause string
	advance := func() (err error) {
		for last := badRow; badRow == last && err == nil && bad.Next(); {
			err = bad.Scan(&badRow, &cause)
		}
		return err
	}
	if err := advance(); err != nil {
		return nil, err
	}
	judge, rejects := l.newLineJudge(src), map[int][]Reject{}
	for _, i := range indexes {
		f := src.files[i]
		rejects[i] = nil
		end := int64(math.MaxInt64)
		if src.format == native {
			end = row + tallies[i].rows // the file may have grown since
		}
		err := f.read(func(r *bufio.Reader) error {
			lines := src.newRowReader(interruptible{ctx, r})
			for row < min(badRow, end) && lines.nextFilled() {
				if row++; row < badRow {
					continue
				}
				if tallies[i].bad > 0 && !judge.mayBeCall(lines.text) {
					tallies[i].bad, chatter = tallies[i].bad-1, chatter+1
				} else if len(rejects[i]) < maxLocatedRows {
					rejects[i] = append(rejects[i], Reject{f.name, f.writtenLine(int64(lines.line)), cause})
				}
				if err := advance(); err != nil {
					return err
				}
			}
			return lines.err
		})
		if err != nil {
			return nil, err
		}
	}
	if chatter > 0 {
		l.warnf(warning.Note, "%s: passed over lines that are not calls: %d", src.name(), chatter)
	}
	return rejects, bad.Err()
}

// These keys are on the lines of any program, so they do not show a call even if a format reads them.
var (
	timeKeys   = strings.Fields("time timestamp ts createdat")
	loggerKeys = append(strings.Fields("level severity msg message logger name type kind traceid"), timeKeys...)
)

// lineJudge tells a call that could not be read from a line about something else.
type lineJudge struct {
	telling  func(key string) bool
	verdicts map[string]bool // by the line's keys
}

func (l *loader) newLineJudge(src *source) lineJudge {
	var telling []string
	for _, name := range slices.Concat(strings.Fields(strings.Join(src.format.Signs, " ")), endingFields, []string{"operation_id", "started_at", "latency_ms"}) {
		telling = append(telling, fold(name))
	}
	return lineJudge{verdicts: map[string]bool{}, telling: func(key string) bool {
		if key = fold(key); l.mapping.mentions(key) {
			return !slices.Contains(timeKeys, key)
		}
		return slices.Contains(telling, key) && !slices.Contains(loggerKeys, key)
	}}
}

// mayBeCall errs towards yes: a piece of JSON, or bytes that a crash left, may have been one.
func (j lineJudge) mayBeCall(line []byte) bool {
	keys := quotedKeys(line)
	opens := bytes.IndexByte(line, '{')
	switch {
	case opens == 0 && !json.Valid(line), opens < 0 && len(keys) > 0 && line[len(line)-1] == '}':
		return true
	case bytes.IndexByte(line, 0) >= 0 || !utf8.Valid(line):
		return true
	}
	id := strings.Join(keys, "\n")
	verdict, known := j.verdicts[id]
	if !known {
		if len(j.verdicts) == maxVerdicts {
			clear(j.verdicts)
		}
		verdict = slices.ContainsFunc(keys, j.telling) || tableOf(keys).mayHoldCalls()
		j.verdicts[id] = verdict
	}
	return verdict
}

// quotedKeys finds the keys in text that need not be valid JSON, also those of JSON inside a string.
func quotedKeys(text []byte) (keys []string) {
	for len(keys) < maxColumns {
		before, after, found := bytes.Cut(text, []byte(`":`))
		if !found {
			break
		}
		if key := bytes.TrimRight(before[bytes.LastIndexByte(before, '"')+1:], `\`); len(key) <= maxNameBytes {
			keys = append(keys, string(key))
		}
		text = after
	}
	return keys
}
