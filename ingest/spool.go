package ingest

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
)

// maxNameless keeps the copies that stay open well under the usual limit of 1,024 open files.
const maxNameless = 200

// spool holds a load's copies of raw input: of streams, which are read more than once, and of files that had to be mended.
type spool struct {
	dir      string
	mu       sync.Mutex
	nameless []*os.File
}

// copyOf returns f with what write produces as its content.
func (s *spool) copyOf(f file, write func(*bufio.Writer) error) (file, error) {
	return s.copyIn("", f, write)
}

// copyIn is like copyOf. If folders is not empty, the copy's path has them.
func (s *spool) copyIn(folders string, f file, write func(*bufio.Writer) error) (file, error) {
	dir := filepath.Join(s.dir, folders)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return f, err
	}
	out, err := os.CreateTemp(dir, "input-")
	if err != nil {
		return f, err
	}
	path, nameless := out.Name(), false
	if folders == "" {
		path, nameless = s.unlink(out)
	}
	if !nameless {
		defer out.Close()
	}
	w := bufio.NewWriterSize(out, headBytes)
	if err := write(w); err != nil {
		return f, err
	}
	if err := w.Flush(); err != nil {
		return f, err
	}
	f.path, f.compression = path, "none"
	f.size, err = out.Seek(0, io.SeekCurrent)
	return f, err
}

func writing(content []byte) func(*bufio.Writer) error {
	return func(w *bufio.Writer) error {
		_, err := w.Write(content)
		return err
	}
}

// unlink takes away the name of an empty file, so that not even a kill leaves its content behind, and
// returns where it can still be opened. Only Linux has such a place: in macOS's /dev/fd, all readers share one position.
func (s *spool) unlink(f *os.File) (path string, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	path = fmt.Sprintf("/proc/self/fd/%d", f.Fd())
	if _, err := os.Stat(path); err != nil || len(s.nameless) == maxNameless || os.Remove(f.Name()) != nil {
		return f.Name(), false
	}
	s.nameless = append(s.nameless, f)
	return path, true
}

// stream copies r to its end. It does not wait for a stream that has stalled once ctx is done.
func (s *spool) stream(ctx context.Context, name string, r io.Reader) (file, error) {
	f, err := s.copyOf(file{name: name}, func(w *bufio.Writer) error {
		done := make(chan error, 1)
		go func() {
			_, err := io.Copy(w, interruptible{ctx, r})
			done <- err
		}()
		select {
		case err := <-done:
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	})
	if err != nil {
		return f, fmt.Errorf("read %s: %w", name, err)
	}
	return f, nil
}

func (s *spool) remove() (err error) {
	for _, f := range s.nameless {
		err = errors.Join(err, f.Close())
	}
	return errors.Join(err, os.RemoveAll(s.dir))
}

// interruptible is a reader that fails once its context is done.
type interruptible struct {
	ctx context.Context
	io.Reader
}

func (r interruptible) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.Reader.Read(p)
}
