// Package safefile writes files so that a failure or Ctrl-C leaves the old
// contents or the new ones, and never a part of either.
package safefile

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// Write replaces the file at path, and makes its folder if need be. It refuses to
// replace any of the inputs or the file on standard input, under whatever name.
func Write(path string, data []byte, inputs ...string) error {
	return write(path, data, 0o666, inputs)
}

// WritePrivate is [Write] for a file that only its owner may read.
func WritePrivate(path string, data []byte, inputs ...string) error {
	return write(path, data, 0o600, inputs)
}

func write(path string, data []byte, mode fs.FileMode, inputs []string) error {
	if err := Check(path, inputs...); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	draft := filepath.Join(filepath.Dir(path), ".hindcast-"+rand.Text())
	err := os.WriteFile(draft, data, mode)
	if err == nil {
		err = os.Rename(draft, path)
	}
	if err != nil {
		_ = os.Remove(draft) // it may never have been made
		return fmt.Errorf("writing %s: %w", path, errors.Unwrap(err))
	}
	return nil
}

// Check returns the error that [Write] would give for replacing an input, so that
// a command can stop before it does long work.
func Check(path string, inputs ...string) error {
	target, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if input := asInput(target, inputs); input != "" {
		return fmt.Errorf("writing %s would overwrite %s; choose another place", path, input)
	}
	return nil
}

// CheckRedirect refuses a standard output that is one of the inputs.
func CheckRedirect(stdout *os.File, inputs ...string) error {
	target, err := stdout.Stat()
	if err != nil || !target.Mode().IsRegular() {
		return nil
	}
	switch input := asInput(target, inputs); {
	case input == "":
		return nil
	case target.Size() == 0:
		return fmt.Errorf("the shell emptied %s before hindcast started, since > names it too; restore it from a copy, and send the output to another file", input)
	default:
		return fmt.Errorf("standard output is %s, which was left as it is; send the output to another file", input)
	}
}

// asInput describes the input that target is, or returns nothing. A file on standard input is always one.
func asInput(target fs.FileInfo, inputs []string) string {
	for _, input := range inputs {
		if info, err := os.Stat(input); err == nil && os.SameFile(info, target) {
			return "the input " + input
		}
	}
	if info, err := os.Stdin.Stat(); err == nil && info.Mode().IsRegular() && os.SameFile(info, target) {
		return "the file on standard input"
	}
	return ""
}
