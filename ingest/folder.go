package ingest

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// The endings of logs, and of files that plainly are none. A file with any other ending, or none, is judged by its content.
var (
	logEndings   = strings.Fields("csv tsv json jsonl ndjson log parquet arrow arrows ipc feather")
	otherEndings = strings.Fields(`yaml yml toml ini conf cfg env properties tf xml plist service
		md markdown rst adoc html htm css pdf doc docx ppt pptx odt rtf tex png jpg jpeg gif svg webp ico mp4 mov
		go mod sum py pyc ipynb js mjs ts tsx jsx map sh bash ps1 bat sql java jar rb rs c h cc cpp r patch diff txtar
		exe dll so dylib o a whl duckdb wal lock pid pos swp prom pem key crt pub asc sig md5 sha1 sha256 sha512 crc`)
	// documentNames are the names of files that are no logs, unless they have a log's ending.
	documentNames = strings.Fields("readme license licence copying notice notes todo changelog contributing authors makefile dockerfile")
)

var (
	packedEnding = regexp.MustCompile(`\.(gz|gzip|zst|zstd|bz2|xz|lzma|lz4|lzo|br|snappy|sz|z|zip|7z|rar|tar|tgz|tbz2?|txz)$`)
	backupEnding = regexp.MustCompile(`(\.(bak|orig|save)|~)$`)
	// rotation matches the numbers and dates that are put after a log's name, and what marks a copy of it.
	rotation = regexp.MustCompile(`([-._]\d[-\d_:t]*z?|\.(old|prev|tmp|part|partial|crdownload))$`)
	numbers  = regexp.MustCompile(`[-._ ]*\d[-\d._:t]*z?`)
)

// fileName is a name without what rotating and packing add to it.
type fileName struct{ stem, ending string }

// plainName gives attempts and jsonl for logs/attempts.jsonl.2.gz.
func plainName(path string) fileName {
	name := strings.ToLower(filepath.Base(path))
	for before := ""; name != before; {
		before = name
		for _, suffix := range []*regexp.Regexp{packedEnding, backupEnding, rotation} {
			name = suffix.ReplaceAllString(name, "")
		}
	}
	ending := filepath.Ext(name)
	return fileName{strings.TrimSuffix(name, ending), strings.TrimPrefix(ending, ".")}
}

func (n fileName) isLog() bool { return slices.Contains(logEndings, n.ending) }

func (n fileName) isOther() bool {
	return slices.Contains(otherEndings, n.ending) || !n.isLog() && slices.Contains(documentNames, n.stem)
}

// family is equal for the files of one log, such as app.log, app.log.1 and app-2026-03-01.log.gz.
func (n fileName) family() fileName { return fileName{numbers.ReplaceAllString(n.stem, ""), n.ending} }

// walker lists the files in a folder that may be logs.
type walker struct {
	store fs.FileInfo     // never opened: closing it again would release its lock
	seen  map[string]bool // by real path, since links may lead to a file twice, or in a circle
	files []file
}

// walkFolder finds what may be logs under root, leaving out hidden files and a warehouse's _metadata.
func walkFolder(ctx context.Context, root, store string) ([]file, error) {
	w := walker{seen: map[string]bool{}}
	w.store, _ = os.Stat(store) // a throw-away store has no path
	real, err := filepath.Abs(root)
	if err == nil {
		real, err = filepath.EvalSymlinks(real)
	}
	if err == nil {
		w.seen[real] = true
		err = w.walk(ctx, root, real)
	}
	if err == nil && len(w.files) == 0 {
		err = noLogsIn(root)
	}
	return w.files, err
}

func isHidden(name string) bool { return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "_") }

func noLogsIn(folder string) error {
	return fmt.Errorf("%s holds no CSV, JSON, Parquet or Arrow files; name a file to see why it is not read", folder)
}

func (w *walker) walk(ctx context.Context, dir, realDir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if isHidden(entry.Name()) {
			continue
		}
		name, real := filepath.Join(dir, entry.Name()), filepath.Join(realDir, entry.Name())
		info, err := os.Stat(name)
		if err == nil && entry.Type() == fs.ModeSymlink {
			real, err = filepath.EvalSymlinks(real)
		}
		switch {
		case err != nil && plainName(name).isLog():
			return err
		case err != nil || w.seen[real] || strings.HasPrefix(realDir, real+string(filepath.Separator)):
			continue
		case info.IsDir():
			w.seen[real] = true
			err = w.walk(ctx, name, real)
		case info.Mode().IsRegular() && !plainName(name).isOther() && !os.SameFile(info, w.store):
			var f file
			f, err = newFile(name, info)
			w.seen[real], f.inFolder = true, true
			w.files = append(w.files, f)
		}
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}
