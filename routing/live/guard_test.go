package live

import (
	"context"
	"errors"
	"io"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

type memoryStore struct{ records sync.Map }

func (s *memoryStore) Claim(_ context.Context, key ToolKey, record ToolRecord) (*ToolRecord, error) {
	if existing, found := s.records.LoadOrStore(key, &record); found {
		return existing.(*ToolRecord), nil
	}
	return nil, nil
}

func (s *memoryStore) Put(_ context.Context, key ToolKey, record ToolRecord) error {
	s.records.Store(key, &record)
	return nil
}

func TestToolKeysIgnoreSpellingOnly(t *testing.T) {
	key := func(arguments string) ToolKey { return NewToolKey("op", "pay", arguments) }
	if key(`{"a":1.50,"b":["\u00e9"]}`) != key(` { "b": ["é"], "a": 15e-1 }`) {
		t.Error("two spellings of one call differ")
	}
	seen := map[ToolKey]string{NewToolKey("other", "pay", "1"): "another operation", NewToolKey("op", "other", "1"): "another tool"}
	for _, arguments := range []string{`1`, `"1"`, `[1,2]`, `[2,1]`, `9007199254740992`, `9007199254740993`, `{`, `"{"`, `null`, ``} {
		if same, found := seen[key(arguments)]; found {
			t.Errorf("%s has the key of %s", arguments, same)
		}
		seen[key(arguments)] = arguments
	}
}

func TestRepeatsWaitForTheFirstRunAndShareItsResult(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		guard, ctx, runs := NewGuard(&memoryStore{}), WithOperationID(t.Context(), "op"), 0
		var callers sync.WaitGroup
		for range 20 {
			callers.Go(func() {
				result, err := guard.Run(ctx, "pay", "{}", func(context.Context) ([]byte, error) {
					runs++
					time.Sleep(time.Second)
					return []byte("paid"), nil
				})
				if string(result) != "paid" || err != nil {
					t.Errorf("%q, %v", result, err)
				}
			})
		}
		if callers.Wait(); runs != 1 {
			t.Errorf("%d runs", runs)
		}
	})
}

func TestAFailedToolIsNotRunAgain(t *testing.T) {
	guard, ctx := NewGuard(&memoryStore{}), WithOperationID(t.Context(), "op")
	for _, want := range []error{io.ErrClosedPipe, ErrToolFailed} {
		if _, err := guard.Run(ctx, "pay", "{}", func(context.Context) ([]byte, error) { return nil, io.ErrClosedPipe }); !errors.Is(err, want) {
			t.Errorf("%v, want %v", err, want)
		}
	}
}

func TestToolsShareTheOperationsDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, guard, start := newRig(t, usual, Options{}, inTurn(waits(2*time.Second), says("hello"))), NewGuard(&memoryStore{}), time.Now()
		ctx, cancel, err := r.Operation(t.Context(), "chat", "op")
		if err != nil {
			t.Fatal(err)
		}
		defer cancel()
		r.ask(ctx, "")
		_, _ = guard.Run(ctx, "slow", "{}", func(ctx context.Context) ([]byte, error) { <-ctx.Done(); return nil, ctx.Err() })
		if time.Since(start) != 10*time.Second {
			t.Errorf("the tool ended after %v", time.Since(start))
		}
		for name, ctx := range map[string]context.Context{"after the deadline": ctx, "without an operation": t.Context()} {
			if _, err := guard.Run(ctx, "next", "{}", func(context.Context) ([]byte, error) { return nil, nil }); err == nil {
				t.Errorf("a tool ran %s", name)
			}
		}
	})
}
