//go:build conformance

package cmd

import (
	"bytes"
	"cmp"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hindcast/hindcast/internal/testkit"
)

func TestConformanceCompareOnOutages(t *testing.T) {
	dir := testkit.Corpus(t, "practice", "outages")
	policy := func(name string) string { return filepath.Join(dir, "policies", name+".yaml") }
	for candidate, want := range map[string]struct {
		code int
		says string
	}{
		"hedge":      {exitLimitNotMet, "cost per accepted rises"},
		"retry-only": {exitLimitNotMet, "accepted rate falls"},
		"breaker":    {exitDone, "keeps every limit"},
		"logged":     {exitDone, "keeps every limit"},
	} {
		var out bytes.Buffer
		code := Run(t.Context(), []string{
			"compare", filepath.Join(dir, "attempts.csv.gz"), "--baseline", policy("logged"), "--candidate", policy(candidate), "--max-cost", "+10%",
		}, nil, &out, &out)
		if code != want.code || !strings.Contains(strings.Join(strings.Fields(out.String()), " "), want.says) {
			t.Errorf("%s exits %d, want %d and %q:\n%s", candidate, code, want.code, want.says, &out)
		}
	}
}

func TestConformanceALiteLLMCanaryIsLabelled(t *testing.T) {
	t.Chdir(testkit.Corpus(t, "cases", "canary-no-policy-version"))
	const logs = "stable.jsonl.gz canary.jsonl.gz --baseline v1 --candidate v2"
	var first string
	for _, args := range []string{logs, logs + " --arm config", logs + " --label metadata.requester_metadata.policy_version", "--baseline stable.jsonl.gz --candidate canary.jsonl.gz"} {
		var out, problems bytes.Buffer
		// Twenty calls in each arm settle nothing.
		if code := Run(t.Context(), strings.Fields("compare --format csv "+args), nil, &out, &problems); code != exitTooLittleEvidence {
			t.Errorf("%s exits %d: %s", args, code, &problems)
		}
		if first = cmp.Or(first, out.String()); out.String() != first || !strings.Contains(first, "\nchat,accepted_rate,") {
			t.Errorf("%s gives\n%s\nand the first way\n%s", args, &out, first)
		}
	}
	var out bytes.Buffer
	Run(t.Context(), strings.Fields("compare --arm release "+logs), nil, &out, &out)
	for _, want := range []string{"--arm config", "--arm metadata.requester_metadata.policy_version"} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("want %q in %s", want, &out)
		}
	}
}
