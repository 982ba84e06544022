package gatewaytest

import (
	"fmt"
	"strings"
	"testing"
)

// CheckChanges fills a template, which has one %s, in the ways given under the name of a setting. Any two of
// those ways must differ in that setting, whichever is the baseline. Those under "" must differ in none.
func CheckChanges(t *testing.T, template string, ways map[string][]string) {
	t.Helper()
	for setting, fillings := range ways {
		for _, was := range fillings {
			for _, now := range fillings {
				before, after := MustParse(t, fmt.Sprintf(template, was)), MustParse(t, fmt.Sprintf(template, now))
				got := strings.Join(after.UnmodelledChanges(before), " ")
				if differ := setting != "" && was != now; differ != (got != "") || differ && !strings.Contains(got, setting) {
					t.Errorf("from %q to %q the changes are %q, want %q", was, now, got, setting)
				}
				if said := fmt.Sprint(got, after.Unmodelled(), after.Assumptions(), after.Warnings(nil)); strings.Contains(said, "SECRET") {
					t.Errorf("a secret is shown: %s", said)
				}
			}
		}
	}
}
