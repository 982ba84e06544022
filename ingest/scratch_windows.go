package ingest

import (
	"io"
	"os"
	"path/filepath"
)

// holdName is a file that its process keeps open. Windows refuses to remove it until that process ends.
const holdName = "held"

func holdFolder(dir string) (io.Closer, error) { return os.Create(filepath.Join(dir, holdName)) }

func removeIfAbandoned(dir string) {
	if os.Remove(filepath.Join(dir, holdName)) == nil {
		_ = os.RemoveAll(dir) // what stays is in use
	}
}
