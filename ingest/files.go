package ingest

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// file is one input.
type file struct {
	name        string // as the user knows it
	path        string // where DuckDB reads it, which is a scratch copy for a pipe
	size        int64
	compression string // "none", "gzip" or "zstd"
	inFolder    bool   // found in a folder, where other files may lie beside the logs
}

// logName matches the names of the files that are read from a folder.
var logName = regexp.MustCompile(`(?i)\.(csv|tsv|json|jsonl|ndjson|log|parquet|arrow|arrows|ipc|feather)(\.(gz|zst|zstd))?$`)

// findFiles resolves files, folders, globs and "-", in the order given and without repeats.
func (l *loader) findFiles(args []string) ([]file, error) {
	var files []file
	seen := map[string]bool{}
	for _, arg := range args {
		found, err := l.resolve(arg)
		if err != nil {
			return nil, err
		}
		for _, f := range found {
			if !seen[f.path] {
				seen[f.path] = true
				files, l.inputs = append(files, f), append(l.inputs, f.path)
			}
		}
	}
	return files, nil
}

func (l *loader) resolve(arg string) ([]file, error) {
	if arg == "-" {
		if l.opts.Stdin == nil {
			return nil, errors.New("no standard input to read")
		}
		f, err := l.spool("stdin", l.opts.Stdin)
		return []file{f}, err
	}
	info, err := os.Stat(arg)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return l.resolveGlob(arg)
	case err != nil:
		return nil, err
	case info.IsDir():
		return walkFolder(arg)
	case info.Mode().IsRegular():
		path, err := filepath.Abs(arg)
		return []file{{name: arg, path: path, size: info.Size()}}, err
	}
	pipe, err := os.Open(arg)
	if err != nil {
		return nil, err
	}
	defer pipe.Close()
	f, err := l.spool(arg, pipe)
	return []file{f}, err
}

func (l *loader) resolveGlob(pattern string) ([]file, error) {
	if strings.Contains(pattern, "://") {
		return nil, fmt.Errorf("%s: hindcast works offline; copy the files to this machine first", pattern)
	}
	matches, err := doublestar.FilepathGlob(pattern, doublestar.WithNoFollow())
	if err != nil || len(matches) == 0 || slices.Contains(matches, pattern) {
		return nil, fmt.Errorf("%s: no such file", pattern)
	}
	return l.findFiles(matches)
}

// walkFolder finds the logs under root, leaving out hidden files and a warehouse's _metadata.
func walkFolder(root string) ([]file, error) {
	var files []file
	// The separator makes the walk follow a root that is a symbolic link.
	start := filepath.Clean(root) + string(filepath.Separator)
	err := filepath.WalkDir(start, func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		hidden := name != start && strings.ContainsAny(entry.Name()[:1], "._")
		if hidden && entry.IsDir() {
			return filepath.SkipDir
		}
		if hidden || entry.IsDir() || !logName.MatchString(name) {
			return nil
		}
		info, err := os.Stat(name)
		if err != nil || !info.Mode().IsRegular() {
			return err
		}
		path, err := filepath.Abs(name)
		files = append(files, file{name: name, path: path, size: info.Size(), inFolder: true})
		return err
	})
	if err == nil && len(files) == 0 {
		err = fmt.Errorf("%s holds no CSV, JSON, Parquet or Arrow files; name the files if they have other endings", root)
	}
	return files, err
}

// spool copies a stream to a scratch file, because inputs are read more than once.
func (l *loader) spool(name string, r io.Reader) (file, error) {
	out, err := os.CreateTemp(l.scratch, "input-")
	if err != nil {
		return file{}, err
	}
	size, err := io.Copy(out, r)
	if err = errors.Join(err, out.Close()); err != nil {
		return file{}, fmt.Errorf("read %s: %w", name, err)
	}
	return file{name: name, path: out.Name(), size: size, compression: "none"}, nil
}

// read passes the file's content, decompressed, to use. It sets f.compression from the first bytes.
func (f *file) read(use func(*bufio.Reader) error) error {
	raw, err := os.Open(f.path)
	if err != nil {
		return err
	}
	defer raw.Close()
	r := bufio.NewReaderSize(raw, headBytes)
	magic, _ := r.Peek(4) // a shorter file is plain text
	switch {
	case bytes.HasPrefix(magic, []byte("\x1f\x8b")):
		f.compression = "gzip"
		z, err := gzip.NewReader(r)
		if err != nil {
			return err
		}
		return use(bufio.NewReaderSize(z, headBytes))
	case bytes.HasPrefix(magic, []byte("\x28\xb5\x2f\xfd")):
		f.compression = "zstd"
		z, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1))
		if err != nil {
			return err
		}
		defer z.Close()
		return use(bufio.NewReaderSize(z, headBytes))
	}
	f.compression = "none"
	return use(r)
}

// withoutBOM returns r as UTF-8, by its byte order mark if it has one.
func withoutBOM(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// pathList returns the files as an SQL list, safe from DuckDB's own globbing.
func pathList(files []file) string {
	escape := strings.NewReplacer("*", "[*]", "?", "[?]", "[", "[[]")
	paths := make([]string, len(files))
	for i, f := range files {
		paths[i] = escape.Replace(f.path)
	}
	return "[" + quoteList(paths) + "]"
}
