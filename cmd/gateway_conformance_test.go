//go:build conformance

package cmd

import (
	"bytes"
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/gateway/known"
	"github.com/hindcast/hindcast/internal/testbed/target"
	"github.com/hindcast/hindcast/internal/testkit"
)

// Each run of the real LiteLLM is predicted from run A's log and the run's own config.
func TestConformanceRealLiteLLMIsPredicted(t *testing.T) {
	real := testkit.Corpus(t, "real")
	var figures []target.Figure
	for run, leansOnUnseenRoute := range map[string]bool{"B": false, "C2": false, "A-proxy-hook": false, "E-proxy-hook": true} {
		t.Run(run, func(t *testing.T) {
			var truth struct {
				Via      string                `json:"via"`
				Accepted float64               `json:"accepted_rate"`
				Latency  struct{ P99 float64 } `json:"accepted_latency_ms"`
				Cost     float64               `json:"logged_cost_usd"`
			}
			text, err := os.ReadFile(filepath.Join(real, "litellm", run, "truth.json"))
			if err != nil || json.Unmarshal(text, &truth) != nil {
				t.Fatal("no truth:", err)
			}
			// A was an SDK Router, so neither its log nor the config shows that this run was the proxy.
			config := filepath.Join(real, "litellm", run, "config.yaml")
			if truth.Via != "router" {
				text, err := os.ReadFile(config)
				if config = filepath.Join(t.TempDir(), "config.yaml"); err != nil || os.WriteFile(config, append(text, "# hindcast: proxy\n"...), 0o600) != nil {
					t.Fatal("no config:", err)
				}
			}

			var out, warnings bytes.Buffer
			Run(t.Context(), []string{
				"simulate", filepath.Join(real, "litellm/A/payloads.jsonl.gz"), "--baseline", filepath.Join(real, "litellm/A/config.yaml"),
				"--policy", config, "--prices", filepath.Join(real, "prices/model_prices_and_context_window.json"), "--format", "json",
			}, nil, &out, &warnings)
			var result struct {
				Workloads map[string]struct {
					Accepted figure.Figure `json:"accepted_rate"`
					P99      figure.Figure `json:"accepted_latency_p99_ms"`
					Cost     figure.Figure `json:"logged_cost_usd"`
				}
			}
			if err := json.Unmarshal(out.Bytes(), &result); err != nil {
				t.Fatal(err, &warnings)
			}
			got := result.Workloads["chat-primary"]
			for _, c := range []struct {
				name string
				got  figure.Figure
				// The error is a share of scale.
				truth, scale, tolerance float64
			}{
				{"accepted rate", got.Accepted, truth.Accepted, 1, 0.005},
				{"accepted p99", got.P99, truth.Latency.P99, truth.Latency.P99, 0.1},
				{"logged cost", got.Cost, truth.Cost, truth.Cost, 0.1},
			} {
				t.Logf("%s %.4f [%.4f, %.4f], measured %.4f", c.name, c.got.Value, c.got.Low, c.got.High, c.truth)
				if !leansOnUnseenRoute {
					figures = append(figures, target.AtMost("error on "+c.name+" under "+run, math.Abs(c.got.Value-c.truth)/c.scale, c.tolerance))
				} else if !c.got.Holds(c.truth) {
					t.Errorf("%s is missed", c.name)
				}
			}
		})
	}
	report, err := target.Judge("real-litellm", target.AllowKnown, figures)
	t.Log("\n" + report)
	testkit.Check(t, err)
}

func TestConformanceRealConfigsAreExplainedAndExported(t *testing.T) {
	files, err := filepath.Glob(testkit.Corpus(t, "real", "configs", "*"))
	if err != nil || len(files) == 0 {
		t.Fatal("no configs", err)
	}
	for _, path := range files {
		var out bytes.Buffer
		code := Run(t.Context(), []string{"explain", path, "--format", "csv"}, nil, &out, &out)
		if loops := strings.Contains(path, "hebrew"); code > exitLimitNotMet || loops != strings.Contains(out.String(), ",19,self-fallback,") {
			t.Errorf("explain %s exits %d:\n%s", path, code, &out)
		}
		config, err := known.Gateways.Load(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, to := range known.Gateways.Names() {
			if e, err := known.Gateways.Export(config, to); err != nil {
				t.Errorf("%s to %s: %v", path, to, err)
			} else if to == config.Gateway && len(e.Losses) > 0 {
				t.Errorf("a round trip of %s loses %+v", path, e.Losses)
			}
		}
	}
}
