package ingest

import (
	"bufio"
	"bytes"
	"context"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

// A gateway may write an object for each call, and a file costs more time than a row. So neighbours
// that are each one JSON object of a gateway's format become the lines of one copy: a pack.
// Such rows have ids, so nothing hangs on which file they are in. Whatever is odd stays a file of its own.

const (
	maxPackedObject = 1 << 20
	fullPack        = 2 << 20
	maxObjectKinds  = 1000
)

// objectKind is the objects that have the same keys.
type objectKind struct{ format *format }

// packing says which objects may be packed.
type packing struct {
	forced  *format
	omitted map[string]bool // by origin: only a file of its own makes good what a load left out of it

	mu    sync.Mutex
	kinds map[string]*objectKind // by keys; nil for those that may not
}

// newPacking returns nil if nothing may be packed.
func (l *loader) newPacking(ctx context.Context) (*packing, error) {
	if l.role != asTraffic || l.mapping != nil {
		return nil, nil
	}
	stored, err := l.storedOmissions(ctx)
	p := &packing{forced: l.forced, omitted: map[string]bool{}, kinds: map[string]*objectKind{}}
	for _, o := range stored {
		p.omitted[o.path], p.omitted[withoutPacking(o.path)] = true, true
	}
	return p, err
}

// kindOf returns nil for an object that may not be packed.
func (p *packing) kindOf(f file, content []byte) *objectKind {
	if p == nil || f.backup || p.omitted[f.origin] || !hasPrefix(content, "{") || !gjson.ValidBytes(content) || !utf8.Valid(content) {
		return nil
	}
	var keys []string
	for key, value := range gjson.ParseBytes(content).ForEach {
		if value.IsArray() && slices.Contains(envelopeKeys, key.Str) {
			return nil
		}
		keys = append(keys, key.Str)
	}
	id := strings.Join(keys, "\x00")
	p.mu.Lock()
	defer p.mu.Unlock()
	kind, known := p.kinds[id]
	if !known && len(p.kinds) < maxObjectKinds && len(keys) <= maxColumns {
		format, err := recognizeFormat(tableOf(keys))
		if err == nil && format.build == nil && !format.readsNames() && (p.forced == nil || p.forced == format) {
			kind = &objectKind{format}
		}
		p.kinds[id] = kind
	}
	return kind
}

// packWriter turns a run of objects into files.
type packWriter struct {
	spool *spool
	files []file
	seen  []*objectKind

	pack   file // the one being filled
	format *format
	lines  []byte
}

func (p *packWriter) add(f file, kind *objectKind, content []byte) error {
	// Only the head of a file is searched for keys, so new ones must come first in a pack.
	isNew := !slices.Contains(p.seen, kind)
	if isNew {
		p.seen = append(p.seen, kind)
	}
	if isNew || kind.format != p.format || len(p.lines) >= fullPack {
		if err := p.flush(); err != nil {
			return err
		}
	}
	p.format = kind.format
	p.addLine(f, content)
	return nil
}

func (p *packWriter) addLine(f file, content []byte) {
	if len(p.lines) == 0 {
		p.pack = f
	}
	if p.pack.members = append(p.pack.members, f.name); f.modified.After(p.pack.modified) {
		p.pack.modified = f.modified
	}
	// Valid JSON has line ends only between its tokens.
	for line := range bytes.Lines(content) {
		p.lines = append(p.lines, bytes.TrimRight(line, "\r\n")...)
	}
	p.lines = append(p.lines, '\n')
}

func (p *packWriter) flush() error {
	if len(p.lines) == 0 {
		return nil
	}
	f, err := p.spool.copyOf(p.pack, writing(p.lines))
	if err != nil {
		return naming(f.name, err)
	}
	p.files, p.lines = append(p.files, f), p.lines[:0]
	return nil
}

// names lists the files or objects whose rows f has.
func (f file) names() []string {
	if len(f.members) > 0 {
		return f.members
	}
	return []string{f.name}
}

// unpackBad gives each packed object that has a bad row a file of its own, so that it is named and
// recorded as any file is, and reports whether there was one.
func (l *loader) unpackBad(ctx context.Context, src *source, p part, tallies []tally) (bool, error) {
	var indexes []int
	for i, f := range src.files {
		if len(f.members) > 1 && tallies[i].bad > 0 {
			indexes = append(indexes, i)
		}
	}
	if len(indexes) == 0 {
		return false, nil
	}
	query, err := l.badRows(ctx, src, p, indexes)
	if err != nil {
		return false, err
	}
	var row int64
	bad := map[int64]bool{}
	if err := eachRow(ctx, l.conn, query, []any{&row, new(string)}, func() { bad[row] = true }); err != nil {
		return false, err
	}
	out := &packWriter{spool: l.spool}
	row = 0
	for i, pack := range src.files {
		if _, found := slices.BinarySearch(indexes, i); !found {
			out.files = append(out.files, pack)
			continue
		}
		err := pack.read(func(r *bufio.Reader) error {
			for _, name := range pack.members {
				line, err := r.ReadBytes('\n')
				if row++; err == nil && (bad[row] || bad[row-1]) {
					err = out.flush()
				}
				if err != nil {
					return err
				}
				f := pack
				f.name, f.origin, f.members = name, name, nil
				out.addLine(f, line)
			}
			return out.flush()
		})
		if err != nil {
			return false, err
		}
	}
	src.files = out.files
	return true, nil
}
