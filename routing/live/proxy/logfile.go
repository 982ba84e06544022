package proxy

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
)

// OpenLog opens an attempt log for appending. It refuses a file that holds anything else.
func OpenLog(path string) (*os.File, error) {
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	if err := prepareToAppend(f); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

func prepareToAppend(f *os.File) error {
	info, err := f.Stat()
	if err != nil || !info.Mode().IsRegular() || info.Size() == 0 {
		return err
	}
	rowStart := []byte(`{"event":`)
	first, last := make([]byte, len(rowStart)), make([]byte, 1)
	if _, err := f.ReadAt(first, 0); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if !bytes.Equal(first, rowStart) {
		return fmt.Errorf("%s is not a log that serve wrote; choose another file", f.Name())
	}
	// A crash can leave half a row, which would spoil the next one too.
	if _, err = f.ReadAt(last, info.Size()-1); err == nil && last[0] != '\n' {
		_, err = f.WriteString("\n")
	}
	return err
}
