package report_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/hindcast/hindcast/cmd"
	"github.com/hindcast/hindcast/internal/testbed/world"
	"github.com/hindcast/hindcast/internal/testkit"
	"github.com/hindcast/hindcast/report"
)

const longModel = "bedrock/us.meta.llama4-maverick-17b-instruct-v1_0_provisioned_us_east_"

// wantOnFirstScreen checks a command's page on a phone and on a laptop.
func wantOnFirstScreen(t *testing.T, answers map[string][]string) {
	browser := report.OpenBrowser(t)
	for line, patterns := range answers {
		var page, said strings.Builder
		if code := cmd.Run(t.Context(), strings.Fields(line+" --format html"), nil, &page, &said); code == 2 {
			t.Fatalf("%s: %s", line, &said)
		}
		report.Visit(browser, t, page.String())
		for _, size := range [][2]int{{360, 640}, {1280, 720}} {
			seen := report.FirstScreen(browser, t, size[0], size[1])
			for _, pattern := range patterns {
				if !regexp.MustCompile(pattern).MatchString(seen) {
					t.Errorf("%s: at %d pixels the first screen lacks %q:\n%s", line, size[0], pattern, seen)
				}
			}
		}
	}
}

func TestEachAnswerIsOnTheFirstScreenOfManyWorkloadsWithLongNames(t *testing.T) {
	t.Chdir(t.TempDir())
	w, routes := world.Wide{Seed: 1, Workloads: 6, Members: 1, Requests: 4800}, regexp.MustCompile(`\br(\d+)\b`)
	policy := routes.ReplaceAllString(w.Policy(), longModel+"$1")
	testkit.Save(t, ".", "log.csv", routes.ReplaceAllString(w.Log(), longModel+"$1"))
	testkit.Save(t, ".", "policy.yaml", policy)
	testkit.Save(t, ".", "new.yaml", strings.ReplaceAll(policy, "timeout: 60s}, ", "timeout: 700ms}, "))
	const log = " log.csv --policy policy.yaml"
	wantOnFirstScreen(t, map[string][]string{
		"recommend --max-cost +30% --out tuned" + log:                 {`Make \d+ changes, for \$[\d.]+ more a month`, `\+\+\+ policy.yaml`},
		"budget --target 99%" + log:                                   {`inconclusive`, `w0: it takes about 1,000 requests`},
		"budget --target 95%" + log:                                   {`w0: a deadline of \d.* reaches 95% accepted`},
		"spend --forecast 2q --growth 5%" + log:                       {`expect \$\d`, `\$[\d.,]+ in a bad case`},
		"spend" + log:                                                 {`Spend was \$\d`, `% of it on fallbacks`},
		"simulate log.csv --baseline policy.yaml --policy new.yaml":   {`accepted p99 falls`},
		"compare log.csv --baseline policy.yaml --candidate new.yaml": {`fail`, `Do not widen`, `cost per accepted .* limit`},
		"analyze" + log:                                               {`of requests got an accepted answer`},
	})
}

func TestTheWorstIncidentIsOnTheFirstScreen(t *testing.T) {
	enterAwkwardWorld(t)
	wantOnFirstScreen(t, map[string][]string{"analyze log.csv --policy policy.yaml": {scriptName + `.* \d\d:\d\d.* \d\d:\d\d`}})
}
