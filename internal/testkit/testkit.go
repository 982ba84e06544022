// Package testkit holds the helpers that the tests of several packages need.
package testkit

import (
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"testing"
)

// Must returns value, and panics on an error.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Check ends the test on an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Near fails the test unless got is within a relative tolerance of want.
func Near[N ~float64](t testing.TB, what string, got N, want, tolerance float64) {
	t.Helper()
	if !(math.Abs(float64(got)-want) <= tolerance*math.Abs(want)) {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}

// Save writes a file in dir, with any folders that its name needs, and returns its path.
func Save(t testing.TB, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	Check(t, os.MkdirAll(filepath.Dir(path), 0o700))
	Check(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// ReadJSON decodes a file.
func ReadJSON(t testing.TB, path string, into any) {
	t.Helper()
	Check(t, json.Unmarshal(Must(os.ReadFile(path)), into))
}

// Corpus returns a path in the folder of data that conformance checks read.
func Corpus(t testing.TB, path ...string) string {
	t.Helper()
	root := os.Getenv("CORPUS")
	if root == "" {
		t.Fatal("set CORPUS to the folder of logs with known truth")
	}
	return filepath.Join(root, filepath.Join(path...))
}
