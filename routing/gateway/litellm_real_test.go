//go:build litellm

package gateway

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

// realRouter is a Python process that builds a litellm.Router for each config that it is sent.
type realRouter struct {
	in  *json.Encoder
	out *bufio.Scanner
}

func startRouter(t *testing.T) *realRouter {
	cmd := exec.CommandContext(t.Context(), cmp.Or(os.Getenv("PYTHON"), "python3"), "testdata/router.py")
	// The user's own keys and proxies stay out of it, and the price list is not fetched.
	cmd.Env = []string{"LITELLM_LOCAL_MODEL_COST_MAP=True", "LITELLM_LOG=CRITICAL", "PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir()}
	cmd.Stderr = os.Stderr
	in, err := cmd.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	out, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() }) // the context has ended it
	return &realRouter{json.NewEncoder(in), bufio.NewScanner(out)}
}

// send gives the router a config or a request, and returns its one-line reply.
func (r *realRouter) send(t *testing.T, key, value string) string {
	t.Helper()
	if err := r.in.Encode(map[string]string{key: value}); err != nil || !r.out.Scan() {
		t.Fatalf("LiteLLM did not reply: %v; PYTHON must name a Python that has it", err)
	}
	return r.out.Text()
}

// provider is a mock that follows a story's faults.
type provider struct {
	faults faults
	mu     sync.Mutex
	words  []string
	made   map[string]int
}

func (p *provider) note(word string) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.words = append(p.words, word)
	p.made[word]++
	return p.made[word] - 1
}

func (p *provider) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var body struct{ Model string }
	text, _ := io.ReadAll(r.Body) // a bad body shows as a call to no model
	_ = json.Unmarshal(text, &body)
	word := p.faults.next(body.Model, p.note(body.Model))
	w.Header().Set("Content-Type", "application/json")
	status, _ := strconv.Atoi(word)
	message := "scripted failure"
	switch word {
	case "ok":
		_, _ = io.WriteString(w, `{"id": "1", "model": "m", "choices": [{"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": "hi"}}]}`)
		return
	case "hang":
		<-r.Context().Done()
		return
	case "429+2s":
		status = http.StatusTooManyRequests
		w.Header().Set("Retry-After", "2")
	case "context":
		status, message = http.StatusBadRequest, "This model's maximum context length is 8192 tokens"
	case "filter":
		status, message = http.StatusBadRequest, "invalid_request_error: content_policy_violation"
	}
	w.WriteHeader(status)
	_, _ = fmt.Fprintf(w, `{"error": {"message": %q}}`, message)
}

// overhead is allowed for each request, beside the range of the waits.
const overhead = 500 * time.Millisecond

func (r *realRouter) check(t *testing.T, s story) {
	t.Run(s.name, func(t *testing.T) {
		mock := &provider{faults: s.faults, made: map[string]int{}}
		server := httptest.NewServer(mock)
		defer server.Close()
		if reply := r.send(t, "config", strings.ReplaceAll(s.config, mockAddress, server.URL)); reply != "ok" {
			t.Fatal(reply)
		}
		start := time.Now()
		for i := range s.requests() {
			if i > 0 {
				mock.note("|")
			}
			if r.send(t, "ask", s.ask) != "ok" {
				mock.note("!")
			}
		}
		took := time.Since(start)
		if got := strings.Join(mock.words, " "); got != s.want {
			t.Errorf("LiteLLM called %q, want %q\n%s", got, s.want, s.config)
		}
		p := mustParse(t, s.config).Policy
		least, most := play(t, p, s.ask, s.faults, s.requests(), 0, 0).took, play(t, p, s.ask, s.faults, s.requests(), 1, 0).took
		if took < least || took > most+overhead*time.Duration(s.requests()) {
			t.Errorf("LiteLLM took %s, the engine from %s to %s", took, least, most)
		}
	})
}

func TestRealLiteLLM(t *testing.T) {
	router := startRouter(t)
	// The first call pays for Python's lazy imports, so it is not one that is timed.
	warm := httptest.NewServer(&provider{faults: faults{"a": "400"}, made: map[string]int{}})
	defer warm.Close()
	router.send(t, "config", strings.ReplaceAll(litellmConfig("enable_pre_call_checks: true, fallbacks: [{a: [b]}]"), mockAddress, warm.URL))
	router.send(t, "ask", "a")

	for _, s := range litellmStories {
		router.check(t, s)
	}
	for _, s := range exportStories {
		s.config = strings.Replace(string(mustExport(t, s.config, "litellm").Text), "hindcast: proxy", "hindcast: sdk", 1)
		router.check(t, s)
	}
	// These name real providers, so they are loaded and never asked.
	files, _ := filepath.Glob("testdata/configs/*")
	for _, path := range append(files, "../testdata/full.yaml") {
		t.Run("accepts "+filepath.Base(path), func(t *testing.T) {
			text, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			if reply := router.send(t, "config", string(mustExport(t, string(text), "litellm").Text)); reply != "ok" {
				t.Error(reply)
			}
		})
	}
}
