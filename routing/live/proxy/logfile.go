package proxy

import (
	"errors"
	"fmt"
	"os"
	"sync"
)

// LogFile is an attempt log that can be rotated. It is safe for concurrent use.
type LogFile struct {
	path string
	mu   sync.Mutex
	file *os.File
}

// OpenLog opens an attempt log for appending. It refuses a file that holds anything else.
func OpenLog(path string) (*LogFile, error) {
	l := &LogFile{path: path}
	return l, l.Reopen()
}

// Reopen moves on to the file that now has the log's name. If that fails, the old one stays in use.
func (l *LogFile) Reopen() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	next, err := os.OpenFile(l.path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	if err := prepareToAppend(next); err != nil {
		return errors.Join(err, next.Close())
	}
	if l.file != nil {
		err = l.file.Close()
	}
	l.file = next
	return err
}

func (l *LogFile) Write(rows []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.file.Write(rows)
}

// Close closes the file.
func (l *LogFile) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.file.Close()
}

// rowStart is how every row of the log begins.
const rowStart = `{"event":`

func startsWithRow(f *os.File) bool {
	first := make([]byte, len(rowStart))
	_, err := f.ReadAt(first, 0)
	return err == nil && string(first) == rowStart
}

func prepareToAppend(f *os.File) error {
	info, err := f.Stat()
	if err != nil || !info.Mode().IsRegular() || info.Size() == 0 {
		return err
	}
	if !startsWithRow(f) {
		return fmt.Errorf("%s is not a log that serve wrote; choose another file", f.Name())
	}
	// A crash can leave half a row, which would spoil the next one too.
	last := make([]byte, 1)
	if _, err = f.ReadAt(last, info.Size()-1); err == nil && last[0] != '\n' {
		_, err = f.WriteString("\n")
	}
	return err
}
