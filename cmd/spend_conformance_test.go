//go:build conformance

package cmd

import (
	"strings"
	"testing"
)

func TestConformanceAPriceWhatIfSaysWouldHaveBeen(t *testing.T) {
	for flags, want := range map[string]string{
		"":                      "Spend was $0.324",
		" --prices plus20.json": "Spend would have been $0.388 at these prices, against the real $0.324.",
	} {
		t.Run(flags, func(t *testing.T) {
			code, stdout, stderr := runInCase(t, "price-whatif-says-was", "spend log.jsonl.gz"+flags)
			if text := strings.Join(strings.Fields(stdout), " "); code != exitDone || !strings.HasPrefix(text, want) || strings.Contains(text, "as logged") != (flags == "") {
				t.Errorf("exit code %d: %s%s", code, stdout, stderr)
			}
		})
	}
}
