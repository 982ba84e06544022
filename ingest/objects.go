package ingest

import (
	"bufio"
	"bytes"
	"context"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/hindcast/hindcast/ingest/remote"
	"github.com/hindcast/hindcast/ingest/remote/bucket"
)

// resolveObjects copies the objects that an address names, as if they were files in a folder of that name.
// Of traffic, only those are copied that the load may need and the store lacks.
func (l *loader) resolveObjects(ctx context.Context, a *remote.Address) ([]file, error) {
	b, err := bucket.Open(ctx, a)
	if err != nil {
		return nil, err
	}
	defer b.Close()
	search := &objectSearch{bucket: b, opts: l.filters(), isNew: func(facts ...any) bool { return l.role != asTraffic || l.isNew(facts...) }}
	if err := search.run(ctx, a); err != nil {
		return nil, err
	}
	rules, err := l.newPacking(ctx)
	if err != nil {
		return nil, err
	}
	// Each worker takes a run of neighbours, so the copies are the same whichever is fastest.
	const runsEach, longestRun = 4, 1000
	runs := slices.Collect(slices.Chunk(search.found, min(len(search.found)/(runsEach*bucket.Parallel)+1, longestRun)))
	copies := make([][]file, len(runs))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(bucket.Parallel)
	for i, run := range runs {
		group.Go(func() (err error) {
			copies[i], err = l.copyObjects(ctx, b, run, rules)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return slices.Concat(copies...), nil
}

// copyObjects fetches objects in turn, and packs those that may share a copy.
func (l *loader) copyObjects(ctx context.Context, b *bucket.Bucket, objects []object, rules *packing) ([]file, error) {
	p := &packWriter{spool: l.spool}
	var content bytes.Buffer
	for _, o := range objects {
		name := b.URL(o.key)
		f := file{name: name, origin: name, modified: o.modified, inFolder: o.inFolder, depth: o.depth, backup: o.backup, whole: !l.throwAway}
		write := func(w *bufio.Writer) error { return b.Copy(ctx, o.key, w) }
		if o.size <= maxPackedObject {
			content.Reset()
			if err := b.Copy(ctx, o.key, &content); err != nil {
				return nil, err
			}
			if kind := rules.kindOf(f, content.Bytes()); kind != nil {
				if err := p.add(f, kind, content.Bytes()); err != nil {
					return nil, err
				}
				continue
			}
			write = writing(content.Bytes())
		}
		if err := p.flush(); err != nil {
			return nil, err
		}
		f, err := l.spool.copyIn(partitionFolders(o.key), f, write)
		if err != nil {
			return nil, naming(name, err)
		}
		p.files = append(p.files, f)
	}
	err := p.flush()
	return p.files, err
}

// partitionFolders returns the key=value folders of an object, from which DuckDB takes columns.
// No other part of a key becomes a path, nor does one that a folder on disk could not be named.
func partitionFolders(key string) string {
	const maxFolderName = 255
	return filepath.Join(slices.DeleteFunc(foldersOf(key), func(name string) bool {
		return !strings.Contains(name, "=") || len(name) > maxFolderName || strings.ContainsAny(name, "\x00\\") || !filepath.IsLocal(name)
	})...)
}
