package live

import (
	"context"
	"fmt"
	"hash/crc32"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidwall/gjson"

	"github.com/hindcast/hindcast/routing"
)

// faultyProvider picks its reply by the call's operation and number. Whatever breaks the contract says BAD.
func faultyProvider(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	stream := gjson.GetBytes(body, "stream").Bool()
	answers := func(message, finish string) http.HandlerFunc {
		if stream {
			return inTurn(delta(message), waits(50*time.Millisecond), ends(finish))
		}
		return completed(message, finish)
	}
	good, refund := answers(textOf(`{"total":1}`), "stop"), answers(callOf("refund", `{"total":1}`), "tool_calls")
	replies := script{
		good, good, good, refund, refund, refund, answers(callOf("refund", `{ "total": 1.0 }`), "tool_calls"),
		inTurn(waits(1500*time.Millisecond), good), inTurn(waits(2900*time.Millisecond), refund), inTurn(waits(time.Minute), good),
		hangs, drops, fails(429, "", "Retry-After", "1"), fails(500, ""), fails(502, ""), fails(503, ""), fails(400, "context_length_exceeded"),
		respond(200, `{"choices":[{"BAD`), emits(`{"BAD`), answers(textOf(`{"total":"BAD"}`), "stop"), answers(textOf(`{"total":1,"BAD":1}`), "length"),
		answers(callOf("BAD", `{}`), "tool_calls"), answers(callOf("refund", `{"total":"BAD"}`), "tool_calls"), answers(textOf("BAD"), "content_filter"),
		inTurn(delta(textOf("BAD")), waits(time.Second), drops), inTurn(delta(callOf("refund", `{"BAD`)), drops), inTurn(delta(textOf("BAD")), hangs),
	}
	id := r.Header.Get(HeaderAttempt)
	key := r.Header.Get(HeaderOperation) + gjson.GetBytes(body, "user").Str + id[strings.LastIndex(id, "."):]
	replies[crc32.ChecksumIEEE([]byte(key))%uint32(len(replies))](w, r)
}

// The application here repeats each operation, some repeats at once, as one that is itself retried would.
// synctest fails the test if any goroutine is left.
func TestFaultsBreakNoPromise(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const operations, repeats, deadline = 400, 3, 6 * time.Second
		policy := strings.Replace(routes, "model-a,", "model-a, breakers: [{failure_rate: 0.6, window: 2s, open_for: 1s}],", 1) + `  chat:
    contract: {deadline: 6s, reserve: 100ms, side_effect_free: true, finish_reasons: [stop, tool_calls], schema: ` + totalSchema + `, tools: {refund: ` + totalSchema + `}}
    chain: [{route: a, timeout: 3s, first_token_timeout: 2500ms, retries: 2}, {route: b, retries: 1}]
    hedge: {after: 1s}`
		r, guard := newRig(t, policy, Options{}, faultyProvider), NewGuard(&memoryStore{})
		var (
			callers     sync.WaitGroup
			asked, runs [operations]atomic.Int32
		)
		for i := range operations * repeats {
			operation := i / repeats
			callers.Go(func() {
				time.Sleep(time.Duration(operation)*50*time.Millisecond + time.Duration(i%repeats/2)*time.Second)
				ctx, cancel, _ := r.Operation(t.Context(), "chat", fmt.Sprint("op-", operation))
				defer cancel()
				got := r.ask(ctx, fmt.Sprintf(`,"user":"%d","stream":%t`, i, i%2 == 0))
				if got.took > deadline {
					t.Errorf("request %d took %v", i, got.took)
				}
				if got.err != nil || got.status != http.StatusOK {
					if strings.Contains(got.body, "finish_reason\":") || strings.Contains(got.body, "tool_calls") {
						t.Errorf("request %d failed, yet looks finished or shows a tool call:\n%s", i, got.body)
					}
					return
				}
				if strings.Contains(got.body, "BAD") || !strings.Contains(got.body, "total") {
					t.Errorf("request %d got an answer outside the contract:\n%s", i, got.body)
				}
				if call := gjson.Get(strings.TrimPrefix(got.body, "data: "), "choices.0.*.tool_calls.0.function"); call.Exists() {
					asked[operation].Add(1)
					_, _ = guard.Run(ctx, call.Get("name").Str, call.Get("arguments").Str, func(context.Context) ([]byte, error) {
						runs[operation].Add(1)
						time.Sleep(300 * time.Millisecond)
						return nil, nil
					})
				}
			})
		}
		callers.Go(func() {
			time.Sleep(10 * time.Second)
			if err := r.Reload(policyOf(t, policy)); err != nil {
				t.Error(err)
			}
		})
		callers.Wait()

		repeated := 0
		for i := range operations {
			if runs[i].Load() != min(asked[i].Load(), 1) {
				t.Errorf("operation %d asked for its tool %d times, and it ran %d times", i, asked[i].Load(), runs[i].Load())
			}
			if asked[i].Load() > 1 {
				repeated++
			}
		}
		requests, seen := 0, map[routing.Class]bool{}
		for _, row := range r.rows() {
			if seen[row.Outcome] = true; row.Event == routing.EventRequest {
				requests++
			}
		}
		for _, class := range []routing.Class{
			routing.Accepted, routing.Transport, routing.Overload, routing.RateLimit, routing.Timeout,
			routing.Validation, routing.Incompatible, routing.Ambiguous, routing.Refusal, routing.Cancelled,
		} {
			if !seen[class] {
				t.Errorf("no attempt ended as %s", class)
			}
		}
		if requests != operations*repeats || repeated < operations/10 {
			t.Errorf("%d requests were logged, and %d operations repeated a tool call", requests, repeated)
		}
	})
}
