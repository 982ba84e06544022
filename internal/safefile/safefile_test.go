package safefile

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestWriteReplacesAndLeavesNoDraft(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	path := filepath.Join(dir, "out.yaml")
	for _, text := range []string{"a longer first version", "second"} {
		if err := Write(path, []byte(text)); err != nil {
			t.Fatal(err)
		}
		if got, _ := os.ReadFile(path); string(got) != text {
			t.Errorf("the file holds %q, want %q", got, text)
		}
	}
	if entries, _ := os.ReadDir(dir); len(entries) != 1 {
		t.Errorf("the folder holds %v", entries)
	}
}

func TestWriteSparesAnInputUnderAnotherName(t *testing.T) {
	dir := t.TempDir()
	path, link := filepath.Join(dir, "policy.yaml"), filepath.Join(dir, "link.yaml")
	if err := Write(path, []byte("mine")); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink(path, link); err != nil {
		t.Skip(err)
	}
	err := Write(path, []byte("theirs"), "", link)
	if got, _ := os.ReadFile(path); string(got) != "mine" || err == nil || !strings.Contains(err.Error(), "overwrite the input") {
		t.Errorf("the file holds %q after the error %v", got, err)
	}
}

func TestFailureLeavesNoDraft(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "folder")
	if err := os.Mkdir(path, 0o777); err != nil {
		t.Fatal(err)
	}
	err := Write(path, []byte("text"))
	if entries, _ := os.ReadDir(dir); err == nil || len(entries) != 1 {
		t.Errorf("the folder holds %v after the error %v", entries, err)
	}
}
