package ingest

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/hindcast/hindcast/ingest/remote"
)

// file is one input.
type file struct {
	name        string // as the user knows it
	origin      string // its absolute path or its URL, which a stream lacks
	path        string // where DuckDB reads it: the origin, or a copy in the spool
	size        int64
	modified    time.Time
	compression string   // "none", "gzip" or "zstd"
	inFolder    bool     // found in a folder, where other files may lie beside the logs
	depth       int      // how many of an object's folders were found, and not named by the user
	backup      bool     // an object that lies beside the one that it is named as a backup of
	members     []string // in a pack, the object of each line
	whole       bool     // the store will not ask for it again, so no filter may drop its rows
	fault       fault    // of its archive, once reading has come to it
	salvaged    bool     // it is a copy of the whole rows before that fault
	shape       *shape   // its own columns, if it is CSV, Parquet or Arrow
	rows        int64    // an estimate
	splits      []int64  // in a copy whose joined rows were split, the lines that this added
}

func newFile(name string, info fs.FileInfo) (file, error) {
	path, err := filepath.Abs(name)
	return file{name: name, origin: path, path: path, size: info.Size(), modified: info.ModTime()}, err
}

// folder is the one that f is in, as the user knows it.
func (f file) folder() string {
	if remote.IsURL(f.name) {
		return f.name[:strings.LastIndexByte(f.name, '/')]
	}
	return filepath.Dir(f.name)
}

// meantAsLog reports whether the user named f, or its name says that it is a log.
func (f file) meantAsLog() bool { return !f.inFolder || plainName(f.name).isLog() }

// listFiles resolves files, folders, globs, URLs and "-", in the order given and without repeats.
func (l *loader) listFiles(ctx context.Context, args []string) ([]file, error) {
	var files []file
	places := map[string]int{}
	for _, arg := range args {
		found, err := l.resolve(ctx, arg)
		if err != nil {
			return nil, err
		}
		for _, f := range found {
			if i, seen := places[f.path]; !seen {
				places[f.path] = len(files)
				files = append(files, f)
			} else if !f.inFolder {
				files[i] = f
			}
			if f.meantAsLog() {
				l.inputs = append(l.inputs, f.origin)
			}
		}
	}
	return files, nil
}

func (l *loader) resolve(ctx context.Context, arg string) ([]file, error) {
	if arg == "-" {
		if l.opts.Stdin == nil {
			return nil, errors.New("no standard input to read")
		}
		f, err := l.spool.stream(ctx, "stdin", l.opts.Stdin)
		return []file{f}, err
	}
	if remote.IsURL(arg) {
		return l.resolveURL(ctx, arg)
	}
	info, err := os.Stat(arg)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return l.resolveGlob(ctx, arg)
	case err != nil:
		return nil, err
	case info.IsDir():
		return walkFolder(ctx, arg, l.storePath)
	case info.Mode().IsRegular():
		f, err := newFile(arg, info)
		return []file{f}, err
	}
	pipe, err := os.Open(arg)
	if err != nil {
		return nil, err
	}
	defer pipe.Close()
	f, err := l.spool.stream(ctx, arg, pipe)
	return []file{f}, err
}

func (l *loader) resolveGlob(ctx context.Context, pattern string) ([]file, error) {
	matches, err := doublestar.FilepathGlob(pattern, doublestar.WithNoFollow())
	if err != nil || len(matches) == 0 || slices.Contains(matches, pattern) {
		return nil, fmt.Errorf("%s: no such file", pattern)
	}
	return l.listFiles(ctx, matches)
}

// unglobbed returns a path that is safe from DuckDB's own globbing.
var unglobbed = strings.NewReplacer("*", "[*]", "?", "[?]", "[", "[[]").Replace

// pathList returns the files as an SQL list.
func pathList(files []file) string {
	paths := make([]string, len(files))
	for i, f := range files {
		paths[i] = unglobbed(f.path)
	}
	return "[" + quoteList(paths) + "]"
}
