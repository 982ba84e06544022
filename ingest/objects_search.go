package ingest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/sync/errgroup"

	"github.com/hindcast/hindcast/ingest/remote"
	"github.com/hindcast/hindcast/ingest/remote/bucket"
)

// object is the little that is kept of each of perhaps millions, until it is fetched. See [file] for its fields.
type object struct {
	key              string
	size             int64
	modified         time.Time
	depth            int
	inFolder, backup bool
}

// objectSearch finds the objects that a URL names, by the rules for a path on disk.
type objectSearch struct {
	bucket *bucket.Bucket
	opts   Options
	isNew  func(facts ...any) bool

	root    string // the folder that is searched: empty, or with its last slash
	pattern string // a glob for whole keys, or empty for all of root

	mu      sync.Mutex
	found   []object
	listed  bool // root holds something
	matched bool // some of that may be a log, whether or not this load needs it
}

// run takes the address for a folder, or else for an object, or else for a glob.
func (s *objectSearch) run(ctx context.Context, a *remote.Address) error {
	key := strings.TrimPrefix(a.URL.Path, "/")
	if s.root = key; key != "" && !strings.HasSuffix(key, "/") {
		s.root += "/"
	}
	err := s.walk(ctx)
	// The right to read an object may come without the right to list, and that to list may be for some prefixes only.
	if !s.listed && (err == nil || errors.Is(err, bucket.ErrDenied)) {
		err = s.findOthers(ctx, key, err)
	}
	switch {
	case err != nil:
		return err
	case !s.matched && s.listed && s.pattern == "":
		return noLogsIn(a.String())
	case !s.matched:
		return fmt.Errorf("%s: no such object or folder; check the name, whose case counts, or end it with * to match the start of names", a)
	}
	slices.SortFunc(s.found, func(a, b object) int { return compareKeys(a.key, b.key) })
	return nil
}

// findOthers looks for what a key that is no folder names. It returns denied if it finds nothing.
func (s *objectSearch) findOthers(ctx context.Context, key string, denied error) error {
	special := strings.IndexAny(key, "*?[{")
	if key != s.root {
		o, found, err := s.bucket.Stat(ctx, key)
		if found {
			s.root = key
			return s.consider(ctx, o, false)
		}
		if err != nil && (special < 0 || !errors.Is(err, bucket.ErrDenied)) {
			return cmp.Or(denied, err)
		}
	}
	if special < 0 {
		return denied
	}
	s.root, _ = path.Split(key[:special])
	s.pattern = strings.TrimSuffix(key, "/")
	return s.walk(ctx)
}

// walk lists root and the folders below it, those of one level at a time.
func (s *objectSearch) walk(ctx context.Context) error {
	for level := []string{s.root}; len(level) > 0; {
		var next []string
		group, ctx := errgroup.WithContext(ctx)
		group.SetLimit(bucket.Parallel)
		for _, folder := range level {
			group.Go(func() error {
				return s.bucket.List(ctx, folder, func(page bucket.Page) error {
					s.mu.Lock()
					defer s.mu.Unlock()
					s.listed = s.listed || len(page.Folders)+len(page.Objects) > 0
					next = append(next, slices.DeleteFunc(page.Folders, s.passesOver)...)
					return s.considerAll(ctx, page.Objects)
				})
			})
		}
		if err := group.Wait(); err != nil {
			return err
		}
		level = next
	}
	return nil
}

// passesOver reports whether a folder need not be listed.
func (s *objectSearch) passesOver(folder string) bool {
	if !s.inNamedFolder(folder) && !s.mayMatchIn(folder) {
		return true
	}
	skips := s.opts.skips(file{origin: folder, depth: s.depth(folder)})
	s.matched = s.matched || skips
	return skips
}

func (s *objectSearch) considerAll(ctx context.Context, objects []bucket.Object) error {
	for _, o := range objects {
		if named := s.matches(o.Key); named || s.inNamedFolder(o.Key) && !plainName(o.Key).isOther() {
			if err := s.consider(ctx, o, !named); err != nil {
				return err
			}
		}
	}
	return nil
}

// consider adds an object that may be a log, unless the load has no need of it.
func (s *objectSearch) consider(ctx context.Context, o bucket.Object, inFolder bool) (err error) {
	s.matched = true
	found := object{key: o.Key, size: o.Size, modified: o.Modified, depth: s.depth(o.Key), inFolder: inFolder}
	if s.opts.skips(file{origin: o.Key, depth: found.depth}) || s.opts.startsAfter(o.Modified) ||
		!s.isNew(s.bucket.URL(o.Key), o.Size, o.Modified.Unix(), o.Version, inFolder) {
		return nil
	}
	if inFolder && backupEnding.MatchString(o.Key) {
		_, found.backup, err = s.bucket.Stat(ctx, backupEnding.ReplaceAllString(o.Key, ""))
	}
	s.found = append(s.found, found)
	return err
}

func (s *objectSearch) depth(key string) int { return strings.Count(key[len(s.root):], "/") }

func (s *objectSearch) matches(key string) bool {
	return s.pattern != "" && doublestar.MatchUnvalidated(s.pattern, strings.TrimSuffix(key, "/"))
}

// inNamedFolder reports whether a key lies in a folder that the URL names, with nothing hidden on the way.
func (s *objectSearch) inNamedFolder(key string) bool {
	for len(key) > len(s.root) {
		folder, name := path.Split(strings.TrimSuffix(key, "/"))
		if isHidden(name) {
			return false
		}
		if key = folder; s.matches(folder) {
			return true
		}
	}
	return s.pattern == ""
}

// mayMatchIn reports whether the glob could match a folder or something in it.
func (s *objectSearch) mayMatchIn(folder string) bool {
	parts := strings.Split(s.pattern, "/")
	for i, name := range foldersOf(folder) {
		switch {
		case s.pattern == "" || i == len(parts):
			return false
		case parts[i] == "**" || !doublestar.ValidatePattern(parts[i]): // braces may span a slash
			return true
		case !doublestar.MatchUnvalidated(parts[i], name):
			return false
		}
	}
	return true
}

// compareKeys gives the order in which a folder on disk is walked, which decides which of two repeats is kept.
func compareKeys(a, b string) int {
	for i := range min(len(a), len(b)) {
		switch {
		case a[i] == b[i]:
		case a[i] == '/':
			return -1
		case b[i] == '/':
			return 1
		default:
			return cmp.Compare(a[i], b[i])
		}
	}
	return len(a) - len(b)
}
