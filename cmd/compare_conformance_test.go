//go:build conformance

package cmd

import (
	"bytes"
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
