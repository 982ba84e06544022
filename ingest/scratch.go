package ingest

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
)

// scratchPrefix starts the name of a scratch folder whose process holds it for as long as it lives.
const scratchPrefix = "hindcast-scratch-"

// scratch is a store's private folder under TMPDIR. What DuckDB spills there may hold prompts.
type scratch struct {
	dir  string
	hold io.Closer
}

// newScratch makes a folder, and removes those that killed processes left.
func newScratch() (*scratch, error) {
	sweep(os.TempDir())
	// Another process may sweep a new folder in the moment before it is held.
	const tries = 5
	var err error
	for range tries {
		s := &scratch{}
		if s.dir, err = os.MkdirTemp("", scratchPrefix); err != nil {
			break
		}
		if s.hold, err = holdFolder(s.dir); err == nil {
			return s, nil
		}
	}
	return nil, fmt.Errorf("make a scratch folder: %w; set TMPDIR to a folder that can be written", err)
}

func (s *scratch) remove() error {
	// Windows removes nothing that is held. Elsewhere, a sweep that comes in between does no harm.
	return errors.Join(s.hold.Close(), os.RemoveAll(s.dir))
}

// sweep does what it can: a folder that it cannot remove is another user's.
func sweep(temp string) {
	entries, _ := os.ReadDir(temp)
	for _, entry := range entries {
		if entry.IsDir() && strings.HasPrefix(entry.Name(), scratchPrefix) {
			removeIfAbandoned(filepath.Join(temp, entry.Name()))
		}
	}
}
