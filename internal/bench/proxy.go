package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/routing/live"
)

func init() {
	register("proxy", "what serve adds to a request at 1,000 a second, its log included", benchProxy)
}

const proxyPolicy = `version: 1
routes:
  main: {model: m, url: %s, price: {input: 1, output: 4}, breakers: [{failure_rate: 0.5}]}
workloads:
  text: {contract: {deadline: 30s}, chain: [{route: main, timeout: 10s, retries: 1}]}
  schema:
    contract:
      deadline: 30s
      schema: {type: object, required: [text], properties: {text: {type: string}}}
    chain: [{route: main, timeout: 10s, retries: 1}]
`

func benchProxy(b *bench) (err error) {
	// A prompt of 1,000 tokens and an answer of 250, from a provider that takes no time.
	prompt := strings.Repeat(" the", 1000)
	answer := `{"id":"a","choices":[{"message":{"role":"assistant","content":"{\"text\":\"` + prompt[:1000] +
		`\"}"},"finish_reason":"stop"}],"usage":{"prompt_tokens":1000,"completion_tokens":250}}`
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		_, _ = io.WriteString(w, answer)
	}))
	defer provider.Close()
	policy := filepath.Join(b.dir, "proxy.yaml")
	if err := os.WriteFile(policy, fmt.Appendf(nil, proxyPolicy, provider.URL), 0o600); err != nil {
		return err
	}
	proxy, err := b.serve(policy, filepath.Join(b.dir, "proxy.jsonl"))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, proxy.Stop()) }()

	paths := []struct {
		label, url, workload string
		times                figure.Histogram
	}{{label: "direct", url: provider.URL, workload: "text"}, {label: "through serve", url: apiOf(proxy), workload: "text"}, {label: "with a schema", url: apiOf(proxy), workload: "schema"}}
	client := &http.Client{Transport: live.NewPool()}
	const rounds = 5 // the paths take turns, so that a noisy moment falls on all
	for range rounds {
		for i := range paths {
			body := fmt.Sprintf(`{"model":%q,"messages":[{"role":"user","content":%q}]}`, paths[i].workload, prompt)
			if err := sendForASecond(client, paths[i].url+"/chat/completions", body, &paths[i].times); err != nil {
				return err
			}
		}
	}
	ms := func(x float64) string { return fmt.Sprintf("%.2f ms", x) }
	rows := [][]string{{"path", "median", "p99", "added at the median"}}
	for i := range paths {
		median := paths[i].times.Ranking().Quantile(0.5)
		rows = append(rows, []string{paths[i].label, ms(median), ms(paths[i].times.Ranking().Quantile(0.99)), ms(median - paths[0].times.Ranking().Quantile(0.5))})
	}
	b.table(rows...)
	return nil
}

// sendForASecond sends a request every millisecond, whether or not earlier ones have been answered.
func sendForASecond(client *http.Client, url, body string, times *figure.Histogram) error {
	var (
		requests errgroup.Group
		mu       sync.Mutex
	)
	start := time.Now()
	for due := time.Duration(0); due < time.Second; due += time.Millisecond {
		time.Sleep(due - time.Since(start))
		requests.Go(func() error {
			sent := time.Now()
			response, err := client.Post(url, "application/json", strings.NewReader(body))
			if err != nil {
				return err
			}
			defer response.Body.Close()
			if _, err = io.Copy(io.Discard, response.Body); response.StatusCode != http.StatusOK {
				return fmt.Errorf("%s gave %s", url, response.Status)
			}
			took := time.Since(sent)
			mu.Lock()
			defer mu.Unlock()
			times.Add(took, 1)
			return err
		})
	}
	return requests.Wait()
}
