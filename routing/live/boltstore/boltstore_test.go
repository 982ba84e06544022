package boltstore

import (
	"context"
	"errors"
	"path/filepath"
	"testing"
	"time"

	"github.com/hindcast/hindcast/routing/live"
)

func TestEveryStateSurvivesARestartAndPruneKeepsThePending(t *testing.T) {
	path, ctx := filepath.Join(t.TempDir(), "tools.db"), live.WithOperationID(t.Context(), "op")
	open := func() *Store {
		s, err := Open(path)
		if err != nil {
			t.Fatal(err)
		}
		return s
	}
	store := open()
	run := func(name string, tool func() ([]byte, error)) (result []byte, err error) {
		defer func() { _ = recover() }()
		return live.NewGuard(store).Run(ctx, name, "{}", func(context.Context) ([]byte, error) { return tool() })
	}
	_, _ = run("works", func() ([]byte, error) { return []byte("first"), nil })
	_, _ = run("fails", func() ([]byte, error) { return nil, errors.New("declined") })
	_, _ = run("crashes", func() ([]byte, error) { panic("the process ends here") })
	if err := store.Close(); err != nil {
		t.Fatal(err)
	}

	store = open()
	defer store.Close()
	expect := func(name, want string, wantErr error) {
		t.Helper()
		if got, err := run(name, func() ([]byte, error) { return []byte("again"), nil }); string(got) != want || !errors.Is(err, wantErr) {
			t.Errorf("%s: %q, %v; want %q, %v", name, got, err, want, wantErr)
		}
	}
	if err := store.Prune(time.Now().Add(-time.Hour)); err != nil {
		t.Fatal(err)
	}
	expect("works", "first", nil)
	expect("fails", "", live.ErrToolFailed)
	expect("crashes", "", live.ErrToolPending)

	if err := store.Prune(time.Now().Add(time.Hour)); err != nil {
		t.Fatal(err)
	}
	expect("works", "again", nil)
	expect("crashes", "", live.ErrToolPending)
}
