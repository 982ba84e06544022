//go:build unix

package ingest

import (
	"errors"
	"io"
	"os"
	"syscall"
)

// holdFolder locks dir until the result is closed or the process ends, in whatever way.
// Unlike a process id, a lock means the same to every container that shares the folder.
func holdFolder(dir string) (io.Closer, error) {
	f, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	// On a file system without locks, no sweep gets one either.
	if err = lock(f); !errors.Is(err, syscall.EWOULDBLOCK) {
		_, err = os.Stat(dir)
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

func removeIfAbandoned(dir string) {
	f, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return
	}
	defer f.Close()
	if lock(f) == nil {
		_ = os.RemoveAll(dir) // the next run tries again
	}
}

func lock(f *os.File) error { return syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) }
