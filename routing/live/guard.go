package live

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"strings"
	"sync"
	"time"
)

// ToolKey identifies one side effect: a hash of the operation id, the tool's name and its canonical arguments.
type ToolKey [sha256.Size]byte

// ToolState says how far a tool's run has got.
type ToolState string

// The states of a run.
const (
	ToolPending   ToolState = "pending"
	ToolCompleted ToolState = "completed"
	ToolFailed    ToolState = "failed"
)

// ToolRecord is what is kept of a run. Its arguments are not.
type ToolRecord struct {
	State   ToolState `json:"state"`
	Started time.Time `json:"started"`
	// Result is what the tool returned, or the text of its error.
	Result []byte `json:"result,omitempty"`
}

// ToolStore keeps records durably. It is safe for concurrent use. Package boltstore has one on a local file.
type ToolStore interface {
	// Claim stores the record unless the key has one, which it then returns. The two are one atomic step.
	Claim(ctx context.Context, key ToolKey, record ToolRecord) (existing *ToolRecord, err error)
	// Put replaces a key's record.
	Put(ctx context.Context, key ToolKey, record ToolRecord) error
}

var (
	// ErrToolPending reports a run that began elsewhere, or before a crash, and has no result. It may have had its effect.
	ErrToolPending = errors.New("the tool was started and its result is unknown")
	// ErrToolFailed reports a repeat of a run that failed.
	ErrToolFailed = errors.New("the tool has already failed")
)

// Guard runs each tool call of an operation at most once, however often a model
// or a retry asks for it. It is safe for concurrent use.
type Guard struct {
	store ToolStore

	mu      sync.Mutex
	running map[ToolKey]chan struct{}
}

// NewGuard returns a guard that keeps its records in store.
func NewGuard(store ToolStore) *Guard {
	return &Guard{store: store, running: map[ToolKey]chan struct{}{}}
}

// Run calls tool, unless this operation has called it with the same arguments
// before: then it returns that run's result, waiting for it if this guard is still
// running it. ctx comes from [Transport.Operation] or [WithOperationID], and goes on
// to the tool. No tool starts once ctx has ended.
func (g *Guard) Run(ctx context.Context, name, arguments string, tool func(context.Context) ([]byte, error)) ([]byte, error) {
	operation := operationID(ctx)
	if operation == "" {
		return nil, errors.New("the context has no operation id; make it with Transport.Operation or WithOperationID")
	}
	key := NewToolKey(operation, name, arguments)
	release, err := g.acquire(ctx, key)
	if err != nil {
		return nil, err
	}
	defer release()

	record := ToolRecord{State: ToolPending, Started: time.Now()}
	switch existing, err := g.store.Claim(ctx, key, record); {
	case err != nil:
		return nil, fmt.Errorf("claiming a run of %s: %w", name, err)
	case existing != nil:
		return existing.outcome()
	}
	result, failure := tool(ctx)
	if record.State, record.Result = ToolCompleted, result; failure != nil {
		record.State, record.Result = ToolFailed, []byte(failure.Error())
	}
	// The effect has happened, so it is recorded even past the deadline.
	if err := g.store.Put(context.WithoutCancel(ctx), key, record); err != nil {
		return result, errors.Join(failure, fmt.Errorf("%s ran, but its result was not stored: %w", name, err))
	}
	return result, failure
}

// acquire waits until no other goroutine works on the key.
func (g *Guard) acquire(ctx context.Context, key ToolKey) (release func(), err error) {
	for ctx.Err() == nil {
		g.mu.Lock()
		ended, busy := g.running[key]
		if !busy {
			ended = make(chan struct{})
			g.running[key] = ended
		}
		g.mu.Unlock()
		if !busy {
			return func() {
				g.mu.Lock()
				defer g.mu.Unlock()
				delete(g.running, key)
				close(ended)
			}, nil
		}
		select {
		case <-ended:
		case <-ctx.Done():
		}
	}
	return nil, ctx.Err()
}

func (r *ToolRecord) outcome() ([]byte, error) {
	switch r.State {
	case ToolCompleted:
		return r.Result, nil
	case ToolFailed:
		return nil, fmt.Errorf("%w: %s", ErrToolFailed, r.Result)
	}
	return nil, ErrToolPending
}

// NewToolKey returns the key of a call. Arguments that differ only in spacing, key order, escapes
// or the spelling of numbers are the same; what is not JSON is taken as plain text.
func NewToolKey(operation, name, arguments string) ToolKey {
	var value any = []byte(arguments)
	if json.Valid([]byte(arguments)) {
		decoder := json.NewDecoder(strings.NewReader(arguments))
		decoder.UseNumber()
		_ = decoder.Decode(&value) // it is valid
	}
	encoded, _ := json.Marshal([]any{operation, name, canonical(value)}) // this sorts keys, and cannot fail on decoded values
	return sha256.Sum256(encoded)
}

// canonical turns scalars into tagged strings. Numbers keep 150 digits: as float64, two long ids could become one.
func canonical(value any) any {
	switch v := value.(type) {
	case map[string]any:
		for key, item := range v {
			v[key] = canonical(item)
		}
	case []any:
		for i, item := range v {
			v[i] = canonical(item)
		}
	case string:
		return "string " + v
	case json.Number:
		const bits = 512
		if number, _, err := big.ParseFloat(string(v), 10, bits, big.ToNearestEven); err == nil {
			return "number " + number.Text('p', 0)
		}
	}
	return value
}
