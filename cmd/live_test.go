//go:build unix

package cmd

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/hindcast/hindcast/routing/live/proxy"
)

// running is a command line that goes on while the test talks to it.
type running struct {
	t      *testing.T
	stdout strings.Builder
	stderr *bufio.Scanner
	stop   context.CancelFunc
	code   chan int
}

func startCommand(t *testing.T, args ...string) *running {
	ctx, stop := context.WithCancel(t.Context())
	from, to := io.Pipe()
	r := &running{t: t, stderr: bufio.NewScanner(from), stop: stop, code: make(chan int, 1)}
	go func() {
		r.code <- Run(ctx, args, nil, &r.stdout, to)
		_ = to.Close()
	}()
	return r
}

// await returns the next text on stderr that matches.
func (r *running) await(pattern string) (match string) {
	r.t.Helper()
	for match == "" {
		if !r.stderr.Scan() {
			r.t.Fatalf("it ended without saying %q", pattern)
		}
		r.t.Log(r.stderr.Text())
		match = regexp.MustCompile(pattern).FindString(r.stderr.Text())
	}
	return match
}

func (r *running) wait(code int, says ...string) {
	r.t.Helper()
	for r.stderr.Scan() {
		r.t.Log(r.stderr.Text())
	}
	if got := <-r.code; got != code {
		r.t.Errorf("exit code %d, want %d", got, code)
	}
	for _, pattern := range says {
		if !regexp.MustCompile(pattern).MatchString(r.stdout.String()) {
			r.t.Errorf("no %q in:\n%s", pattern, &r.stdout)
		}
	}
}

const loopbackURL = `http://127\.0\.0\.1:\d+`

func TestServeReloadsAndWritesALogThatCanBeAnalyzedAndDrilled(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv(proxy.TokenVariable, "")
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"choices":[{"message":{"content":"Hello"},"finish_reason":"stop"}],"usage":{"prompt_tokens":9,"completion_tokens":2}}`)
	}))
	defer provider.Close()
	policy := func(route string) string {
		return fmt.Sprintf("{version: 1, routes: {%s: {model: m, url: %q, price: {input: 1, output: 1}}}, workloads: {chat: {chain: [{route: %[1]s}]}}}", route, provider.URL)
	}
	save(t, "policy.yaml", policy("old"))
	serve := startCommand(t, "serve", "--policy", "policy.yaml", "--listen", "127.0.0.1:0")
	address := serve.await(loopbackURL)
	for _, step := range []struct{ policy, says, route string }{
		{"version: 1\nrotues: {}", `Keeping the old policy: policy.yaml:2`, "old"},
		{policy("new"), `Serving policy`, "new"},
	} {
		save(t, "policy.yaml", step.policy)
		if err := syscall.Kill(os.Getpid(), syscall.SIGHUP); err != nil {
			t.Fatal(err)
		}
		serve.await(step.says)
		response, err := http.Post(address+"/v1/chat/completions", "application/json", strings.NewReader(`{"model":"chat","messages":[]}`))
		if err != nil {
			t.Fatal(err)
		}
		if _ = response.Body.Close(); response.Header.Get("Hindcast-Route") != step.route {
			t.Errorf("want route %s: %s %v", step.route, response.Status, response.Header)
		}
	}
	serve.stop()
	serve.wait(0)
	startCommand(t, "analyze", "attempts.jsonl", "--format", "json").wait(0, `"requests": 2\b`)

	// This gateway passes every call to the one route.
	listening := make(chan struct{})
	gateway := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		<-listening
		r.SetURL(&url.URL{Scheme: "http", Host: strings.TrimPrefix(address, "http://"), Path: "/new"})
	}})
	defer gateway.Close()
	drill := startCommand(t, "drill", "attempts.jsonl", "--policy", "policy.yaml", "--gateway", gateway.URL, "--listen", "127.0.0.1:0")
	address = drill.await(loopbackURL)
	close(listening)
	drill.wait(exitTooLittleEvidence, `No workload had the 100 requests`, `accepted rate +100\S* +100`, `attempts on new +2 +2`)
}

func TestServeSaysWhatItFoundOfItsBudgetsAndWhenABreakerOpens(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv(proxy.TokenVariable, "")
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/down") {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		_, _ = io.WriteString(w, `{"choices":[{"message":{"content":"Hello"},"finish_reason":"stop"}],"usage":{"prompt_tokens":200,"completion_tokens":50}}`)
	}))
	defer provider.Close()
	save(t, "policy.yaml", fmt.Sprintf(`version: 1
routes:
  main: {model: m, url: "%s/down", breakers: [{consecutive_failures: 1}]}
  backup: {model: m, url: "%[1]s", price: {input: 1000, output: 1000}}
workloads:
  chat: {chain: [{route: main}, {route: backup}], fallback: {daily_budget_usd: 3}}`, provider.URL))
	day := time.Now().UTC().Day()
	for _, run := range []struct{ log, says string }{
		{"attempts.jsonl", "$0.00 of $3.00 is spent"},
		{"attempts.jsonl", "$0.250 of $3.00 is spent"},
		{"-", "the log goes to stdout"},
	} {
		serve := startCommand(t, "serve", "--policy", "policy.yaml", "--listen", "127.0.0.1:0", "--log", run.log)
		if said := serve.await(`\$.* is spent|the log goes to stdout`); said != run.says && time.Now().UTC().Day() == day {
			t.Errorf("it says %q, want %q", said, run.says)
		}
		response, err := http.Post(serve.await(loopbackURL)+"/v1/chat/completions", "application/json", strings.NewReader(`{"model":"chat","messages":[]}`))
		if err != nil {
			t.Fatal(err)
		}
		_ = response.Body.Close()
		serve.await(`^\d{4}-.*Z The breaker of route main is open`)
		serve.stop()
		serve.wait(0)
	}
}

func TestServeWarnsBeforeItStartsAndWhenItReloads(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv(proxy.TokenVariable, "")
	provider := httptest.NewServer(http.NotFoundHandler())
	defer provider.Close()
	save(t, "policy.yaml", fmt.Sprintf("{version: 1, routes: {a: {model: m, url: %q}}, workloads: {chat: {chain: [{route: a}]}}}", provider.URL))
	serve := startCommand(t, "serve", "--policy", "policy.yaml", "--listen", "127.0.0.1:0", "--gateway-version", "1.82.6")
	if first := serve.await(`^warning|^Serving`); first != "warning" {
		t.Error("it started before it warned")
	} else {
		serve.await(`^Serving`)
	}
	save(t, "policy.yaml", "model_list: [{model_name: chat, litellm_params: {model: openai/m}}]")
	if err := syscall.Kill(os.Getpid(), syscall.SIGHUP); err != nil {
		t.Fatal(err)
	}
	if serve.await(`^warning: policy.yaml: read as|^Keeping`) == "Keeping" {
		t.Error("the reload's warning was held back")
	}
	serve.stop()
	serve.wait(0)
}
