package live

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hindcast/hindcast/internal/pipenet"
	"github.com/hindcast/hindcast/routing"
)

// Whatever must never reach a log or an error holds this word.
const (
	secret   = "SECRET"
	routeKey = "key " + secret
	prompt   = "a " + secret + " prompt"
)

const routes = `version: 1
routes:
  a: {model: model-a, url: "http://a/v1", api_key_env: KEY, idempotency_header: Idempotency-Key, price: {input: 1, output: 2}}
  b: {model: model-b, url: "http://b/v1/", price: {input: 1, output: 2}}
workloads:
`

func policyOf(t *testing.T, text string) *routing.Policy {
	t.Helper()
	if !strings.HasPrefix(text, "version") {
		text = routes + "  chat: " + text
	}
	p, err := routing.ParsePolicy("policy.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// rig is a transport whose providers give scripted replies, in order, over HTTP in memory.
// It runs within synctest, which fails a test that leaves a goroutine behind.
type rig struct {
	*Transport
	t   *testing.T
	log bytes.Buffer

	mu      sync.Mutex
	replies []http.HandlerFunc
	calls   []received
}

type received struct {
	*http.Request
	body string
}

func inBubble(t *testing.T, name string, test func(t *testing.T)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

func newRig(t *testing.T, policy string, o Options, replies ...http.HandlerFunc) *rig {
	t.Helper()
	r := &rig{t: t, replies: replies}
	if o.Base == nil {
		o.Base = pipenet.Serve(t, r)
	}
	o.Log, o.Getenv = &r.log, func(string) string { return routeKey }
	var err error
	if r.Transport, err = New(policyOf(t, policy), o); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { r.rows() })
	return r
}

// ServeHTTP repeats the last reply once the others are used up.
func (r *rig) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, _ := io.ReadAll(request.Body)
	r.mu.Lock()
	reply := r.replies[min(len(r.calls), len(r.replies)-1)]
	r.calls = append(r.calls, received{request, string(body)})
	r.mu.Unlock()
	request.Body = io.NopCloser(bytes.NewReader(body))
	reply(w, request)
}

type outcome struct {
	status int
	header http.Header
	body   string
	err    error
	took   time.Duration
}

// ask sends a request with these further members in its body, and headers as names and values.
func (r *rig) ask(ctx context.Context, members string, headers ...string) outcome {
	body := fmt.Sprintf(`{"model":"chat","messages":[{"role":"user","content":%q}]%s}`, prompt, members)
	request, _ := http.NewRequestWithContext(ctx, http.MethodPost, "http://anywhere/v1/chat/completions", strings.NewReader(body))
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	return r.send(request)
}

func (r *rig) send(request *http.Request) outcome {
	start := time.Now()
	response, err := r.RoundTrip(request)
	if err != nil {
		return outcome{err: err, took: time.Since(start)}
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if text := fmt.Sprint(err); strings.Contains(text, secret) || response.StatusCode != http.StatusOK && bytes.Contains(body, []byte(secret)) {
		r.t.Errorf("an error leaks: %s %s", text, body)
	}
	return outcome{response.StatusCode, response.Header, string(body), err, time.Since(start)}
}

// rows closes the transport and reads its log.
func (r *rig) rows() (rows []routing.Attempt) {
	if err := r.Close(); err != nil || strings.Contains(r.log.String(), secret) {
		r.t.Errorf("closing: %v; the log must hold no %s:\n%.2000s", err, secret, &r.log)
	}
	for decoder := json.NewDecoder(bytes.NewReader(r.log.Bytes())); decoder.More(); {
		var row routing.Attempt
		if err := decoder.Decode(&row); err != nil {
			r.t.Fatal(err)
		}
		rows = append(rows, row)
	}
	return rows
}

// expect compares the log's attempts with a story such as "a validation schema, b accepted".
func (r *rig) expect(want string) {
	r.t.Helper()
	var story []string
	for _, row := range r.rows() {
		if row.Event == routing.EventAttempt {
			story = append(story, strings.TrimSpace(fmt.Sprint(row.Route, " ", row.Outcome, " ", row.ValidationReason)))
		}
	}
	if got := strings.Join(story, ", "); got != want {
		r.t.Errorf("attempts: %s\nwant:     %s", got, want)
	}
}

const (
	streamed   = `,"stream":true`
	usageGiven = `"usage":{"prompt_tokens":100,"completion_tokens":20}`
)

func respond(status int, body string, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for i := 0; i < len(headers); i += 2 {
			w.Header().Set(headers[i], headers[i+1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func completed(message, finish string) http.HandlerFunc {
	return respond(http.StatusOK, fmt.Sprintf(`{"id":"x1","choices":[{"message":%s,"finish_reason":%q}],%s}`, message, finish, usageGiven))
}

func textOf(content string) string { return `{"content":` + quote(content) + `}` }

func callOf(name, arguments string) string {
	return fmt.Sprintf(`{"tool_calls":[{"index":0,"id":"c1","function":{"name":%q,"arguments":%q}}]}`, name, arguments)
}

func says(content string) http.HandlerFunc { return completed(textOf(content), "stop") }

func fails(status int, code string, headers ...string) http.HandlerFunc {
	return respond(status, fmt.Sprintf(`{"error":{"code":%q,"param":"messages[0]","message":"about %s and %s"}}`, code, prompt, routeKey), headers...)
}

func drops(http.ResponseWriter, *http.Request)     { panic(http.ErrAbortHandler) }
func hangs(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

func waits(d time.Duration) http.HandlerFunc {
	return func(_ http.ResponseWriter, r *http.Request) {
		select {
		case <-time.After(d):
		case <-r.Context().Done():
		}
	}
}

func inTurn(steps ...http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		for _, step := range steps {
			step(w, r)
		}
	}
}

func emits(data string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = fmt.Fprintf(w, "data: %s\r\n\r\n", data)
		w.(http.Flusher).Flush()
	}
}

func delta(message string) http.HandlerFunc {
	return emits(`{"choices":[{"index":0,"delta":` + message + `}]}`)
}

func ends(finish string) http.HandlerFunc {
	return inTurn(emits(`{"choices":[{"index":0,"delta":{},"finish_reason":"`+finish+`"}]}`), emits(`{"choices":[],`+usageGiven+`}`), emits("[DONE]"))
}

func streams(content string) http.HandlerFunc { return inTurn(delta(textOf(content)), ends("stop")) }
