package proxy

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hindcast/hindcast/internal/pipenet"
	"github.com/hindcast/hindcast/internal/testkit"
	"github.com/hindcast/hindcast/routing"
	"github.com/hindcast/hindcast/routing/live"
)

const (
	token    = "0123456789abcdef"
	question = `{"model":"chat","messages":[]}`
)

// newHandler returns a proxy whose one provider answers after a while.
func newHandler(t *testing.T, token string, after time.Duration, contentType, answer string) http.Handler {
	policy, err := routing.ParsePolicy("p", []byte(`{version: 1, routes: {a: {model: m, url: "http://a"}}, workloads: {chat: {chain: [{route: a}]}}}`))
	if err != nil {
		t.Fatal(err)
	}
	transport, err := live.New(policy, live.Options{Base: pipenet.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		select {
		case <-time.After(after):
			w.Header().Set("Content-Type", contentType)
			_, _ = io.WriteString(w, answer)
		case <-r.Context().Done():
		}
	}))})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = transport.Close() })
	return Handler(transport, token)
}

func answering(t *testing.T, token string, after time.Duration) http.Handler {
	return newHandler(t, token, after, "application/json", `{"choices":[{"message":{"content":"hello"},"finish_reason":"stop"}]}`)
}

func post(transport http.RoundTripper, body string) (string, error) {
	response, err := (&http.Client{Transport: transport}).Post("http://localhost/v1/chat/completions", "application/json", strings.NewReader(body))
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	return string(data), err
}

func TestWhoIsLetIn(t *testing.T) {
	for name, c := range map[string]struct {
		token, host, header, value string
		status                     int
	}{
		"a local program":     {"", "127.0.0.1:8470", "Authorization", "Bearer unused", 200},
		"over IPv6":           {"", "[::1]:8470", "", "", 200},
		"a web page":          {"", "localhost:8470", "Origin", "https://page.example", 403},
		"a sandboxed page":    {"", "localhost:8470", "Origin", "null", 403},
		"a rebound name":      {"", "page.example:8470", "", "", 403},
		"a look-alike name":   {"", "127.0.0.1.page.example", "", "", 403},
		"the token":           {token, "gateway.example", "Authorization", "bearer " + token, 200},
		"no token":            {token, "localhost", "", "", 401},
		"a part of the token": {token, "localhost", "Authorization", "Bearer " + token[1:], 401},
	} {
		synctest.Test(t, func(t *testing.T) {
			handler := answering(t, c.token, 0)
			for path, method := range map[string]string{"/v1/chat/completions": http.MethodPost, "/v1/models": http.MethodGet, "/metrics": http.MethodGet} {
				r, w := httptest.NewRequest(method, path, strings.NewReader(question)), httptest.NewRecorder()
				r.Host = c.host
				r.Header.Set(c.header, c.value)
				if handler.ServeHTTP(w, r); w.Code != c.status || strings.Contains(w.Body.String(), token[1:]) {
					t.Errorf("%s, %s: status %d: %s", name, path, w.Code, w.Body)
				}
			}
		})
	}
}

func TestOnlyLoopbackGoesWithoutAToken(t *testing.T) {
	for address, open := range map[string]bool{"127.0.0.1:1": true, "localhost:1": true, "[::1]:1": true, ":1": false, "0.0.0.0:1": false, "[::]:1": false, "gateway.example:1": false} {
		if (CheckAddress(address, "") == nil) != open || CheckAddress(address, token) != nil || CheckAddress(address, "short") == nil {
			t.Errorf("%s is judged wrongly", address)
		}
	}
}

func TestACutStreamEndsInAnErrorEventAndABrokenConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		handler := newHandler(t, "", 0, "text/event-stream", `data: {"choices":[{"delta":{"content":"Hel"}}]}`+"\n\n")
		body, err := post(pipenet.Serve(t, handler), `{"model":"chat","messages":[],"stream":true}`)
		if err == nil || !strings.Contains(body, "Hel") || !strings.Contains(body, `data: {"error":`) {
			t.Errorf("%v after %s", err, body)
		}
	})
}

func TestAnAnswerMayTakeLongerThanAClientMay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		transport := pipenet.Serve(t, answering(t, "", 3*clientPatience))
		for range 2 { // the second on the same connection
			if body, err := post(transport, question); !strings.Contains(body, "hello") {
				t.Errorf("%v after %s", err, body)
			}
		}
	})
}

func TestShutdownWaitsForRunningRequestsButNotForever(t *testing.T) {
	for needs, answered := range map[time.Duration]bool{10 * time.Second: true, 5 * time.Minute: false} {
		synctest.Test(t, func(t *testing.T) {
			listener, handler, ended := pipenet.Listen(), answering(t, "", needs), make(chan error)
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			go func() { ended <- Serve(ctx, listener, handler) }()
			start := time.Now()
			body, _ := post(listener.Transport(), question)
			if strings.Contains(body, "hello") != answered || time.Since(start) != min(needs, time.Second+DrainTime) {
				t.Errorf("after %v: %s", time.Since(start), body)
			}
			if err := <-ended; err != nil {
				t.Error(err)
			}
			if _, err := post(listener.Transport(), question); err == nil {
				t.Error("a new request was taken")
			}
		})
	}
}

func TestTheLogIsAppendedToRotatedAndNeverAnotherFile(t *testing.T) {
	const row = `{"event":"request"}` + "\n"
	path := filepath.Join(t.TempDir(), "attempts.jsonl")
	testkit.Check(t, os.WriteFile(path, []byte("version: 1\n"), 0o600))
	if _, err := OpenLog(path); err == nil {
		t.Error("a policy was opened as a log")
	}
	testkit.Check(t, os.WriteFile(path, []byte(row[:12]), 0o600))
	log, err := OpenLog(path)
	testkit.Check(t, err)
	_, _ = io.WriteString(log, row)
	testkit.Check(t, os.Rename(path, path+".1"))
	testkit.Check(t, log.Reopen())
	_, _ = io.WriteString(log, row)
	testkit.Check(t, log.Close())
	for path, want := range map[string]string{path + ".1": row[:12] + "\n" + row, path: row} {
		if got, _ := os.ReadFile(path); string(got) != want {
			t.Errorf("%s holds %q", path, got)
		}
	}
}

func TestRequestsPastTheLimitAreRefusedAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := answering(t, "", 0).(*handler)
		h.inFlight.Store(MaxInFlight)
		if body, _ := post(pipenet.Serve(t, h), question); !strings.Contains(body, "in flight") {
			t.Errorf("got %s", body)
		}
	})
}

func TestAKeySentUnencryptedIsWarnedOf(t *testing.T) {
	warnings := Warnings(&routing.Policy{Routes: []routing.Route{
		{Name: "plain", URL: "http://llm.example/v1", APIKeyEnv: "K"}, {Name: "tls", URL: "https://llm.example/v1", APIKeyEnv: "K"},
		{Name: "local", URL: "http://localhost:8000/v1", APIKeyEnv: "K"}, {Name: "keyless", URL: "http://llm.example/v1"},
	}})
	if len(warnings) != 1 || !strings.Contains(warnings[0], `"plain"`) {
		t.Errorf("%q", warnings)
	}
}
