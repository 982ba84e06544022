package gateway

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/hindcast/hindcast/internal/yamlfile"
)

// Limits on a config in several files. Each file is within [yamlfile.MaxBytes] too.
const (
	maxFiles = 1000
	maxBytes = 16 << 20
)

// file is one of the files of a config.
type file struct {
	name string
	text []byte
	// onDisk is the text before its escapes were made fit for the parser.
	onDisk []byte
	// first is the index of its first document among those of all the files.
	first     int
	documents []*Node
	// in is the value that holds its text, if it stands within another file, as in a ConfigMap.
	in *Node
	// pinned is set if it is included by an absolute path, so that a copy of the config would go on using the original.
	pinned bool
}

// tree is a config's files, parsed.
type tree struct {
	// named are the files that were asked for, and files those and all that they lead to.
	named []string
	files []*file
	// root is the list of all their documents.
	root *Node
	// tops are the paths of [Reader.Tops].
	tops [][]string
	// missing are the entries that include a file which is not there.
	missing []*Node
}

// loader builds a tree.
type loader struct {
	tree
	treeBuilder
	read func(name string) ([]byte, error)
	size int
}

func newLoader(named []string, read func(name string) ([]byte, error)) *loader {
	root := newRoot(named[0])
	return &loader{tree: tree{named: named, root: root}, treeBuilder: treeBuilder{list: root}, read: read}
}

// fromMemory reads only the given files.
func fromMemory(texts map[string][]byte) func(name string) ([]byte, error) {
	return func(name string) ([]byte, error) {
		if text, ok := texts[name]; ok {
			return text, nil
		}
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
	}
}

// open adds the file of that name, unless it is there already.
func (l *loader) open(name string) (*file, error) {
	for _, f := range l.files {
		if f.in == nil && filepath.Clean(f.name) == filepath.Clean(name) {
			return f, nil
		}
	}
	text, err := l.read(name)
	if err != nil {
		return nil, err
	}
	return l.add(&file{name: name, text: text})
}

// openValue adds the file that a value holds, unless it is there already.
func (l *loader) openValue(n *Node) (*file, error) {
	if i := slices.IndexFunc(l.files, func(f *file) bool { return f.in == n }); i >= 0 {
		return l.files[i], nil
	}
	return l.add(&file{name: n.File(), text: []byte(n.Text), in: n})
}

func (l *loader) add(f *file) (*file, error) {
	if l.size += len(f.text); len(l.files) == maxFiles || l.size > maxBytes {
		return nil, tooManyFiles(l.named[0])
	}
	f.onDisk, f.text = f.text, withoutJSONEscapes(f.text)
	if err := l.parse(f); err != nil {
		return nil, err
	}
	l.files = append(l.files, f)
	return f, nil
}

// text returns that of all the files, one after another.
func (t *tree) text() []byte {
	var texts [][]byte
	for _, f := range t.files {
		if f.in == nil {
			texts = append(texts, f.text)
		}
	}
	return bytes.Join(texts, []byte("\n"))
}

// topNodes returns [Reader.Tops].
func (t *tree) topNodes() (nodes []*Node) {
	for _, path := range t.tops {
		document, _ := strconv.Atoi(path[0]) // an index by construction
		nodes = append(nodes, t.root.Items[document].Get(path[1:]...))
	}
	return nodes
}

func tooManyFiles(name string) error {
	return &yamlfile.Error{File: name, Message: fmt.Sprintf("a config may have %d files and %d MiB in all; name only those that say how to route", maxFiles, maxBytes>>20)}
}

// line returns the line on disk of one of the file's own.
func (f *file) line(own int) int {
	switch {
	case f.in == nil:
		return own
	case f.in.block > 0:
		return f.in.block + own
	}
	return f.in.Line
}

// Files lists the files that the config was read from. It may be nil.
func (c *Config) Files() (names []string) {
	if c == nil {
		return nil
	}
	for _, f := range c.source.files {
		if f.in == nil {
			names = append(names, f.name)
		}
	}
	return names
}

func hasExtension(name string, extensions ...string) bool {
	return slices.Contains(extensions, strings.ToLower(filepath.Ext(name)))
}

// filesAt returns a file's own path, or those of the Kubernetes manifests in and below a folder.
func filesAt(path string) (names []string, err error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}, nil //nolint:nilerr // reading it gives the error
	}
	tried := 0
	err = fs.WalkDir(os.DirFS(path), ".", func(below string, entry fs.DirEntry, err error) error {
		switch name := filepath.Join(path, below); {
		case err != nil:
			return fmt.Errorf("%s: %w", path, err)
		case below != "." && entry.IsDir() && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		case entry.IsDir() || !hasExtension(name, ".yaml", ".yml", ".json"):
		case tried == maxFiles:
			return tooManyFiles(path)
		default:
			if tried++; isManifest(name) {
				names = append(names, name)
			}
		}
		return nil
	})
	if err == nil && names == nil {
		err = &yamlfile.Error{File: path, Message: "a folder is read for its Kubernetes manifests, and this one has none; name the policy's or the config's own file"}
	}
	return names, err
}

// isManifest goes by the text alone, so that a manifest with a fault is reported and not passed over.
func isManifest(name string) bool {
	if info, err := os.Stat(name); err != nil || !info.Mode().IsRegular() {
		return false
	}
	text, err := yamlfile.Read(name)
	return errors.Is(err, fs.ErrPermission) || err == nil && versionKey.Match(text) && kindKey.Match(text)
}

// IsConfigFile reports whether a path that follows a config's is more of that config, and not a log.
func IsConfigFile(path string) bool {
	entries, err := os.ReadDir(path)
	if err != nil {
		return hasExtension(path, ".yaml", ".yml") || hasExtension(path, ".json") && isManifest(path)
	}
	return len(entries) > 0 && !slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return !hasExtension(e.Name(), ".yaml", ".yml") })
}

// placed returns an error at a node.
func placed(n *Node, format string, args ...any) error {
	message := strings.TrimPrefix(n.Name()+": "+fmt.Sprintf(format, args...), ": ")
	return &yamlfile.Error{File: n.File(), Line: cmp.Or(n.Line, 1), Message: message}
}
