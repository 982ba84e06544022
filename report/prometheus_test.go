package report

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"github.com/hindcast/hindcast/analysis/figure"
)

// Lint fails the test for what promtool check metrics would find.
func Lint(t *testing.T, text string) {
	t.Helper()
	if problems, err := promlint.New(strings.NewReader(text)).Lint(); err != nil || len(problems) > 0 {
		t.Errorf("%v %v in\n%s", err, problems, text)
	}
}

func TestMetricsAreInBaseUnitsAndUnknownIsLeftOut(t *testing.T) {
	start := time.Unix(1772323201, 0)
	d := &Document{Command: "test", Verdict: figure.Inconclusive, Window: Window{start, start.Add(time.Hour)}}
	l := labels{"workload", "chat"}
	d.gauge("p99_ms", Figure(figure.Figure{Value: 1500, Low: 1250, High: math.Inf(1)}, figure.Milliseconds), l)
	d.gauge("accepted_rate", Share(0.995), l)
	d.gauge("cost_usd", USD(math.NaN()), l)
	text := render(t, d, FormatPrometheus)
	Lint(t, text)
	var got []string
	for line := range strings.Lines(text) {
		if line[0] != '#' {
			got = append(got, strings.TrimPrefix(line, "hindcast_test_"))
		}
	}
	const want = `accepted_ratio{workload="chat"} 0.995
p99_low_seconds{workload="chat"} 1.25
p99_seconds{workload="chat"} 1.5
verdict{verdict="pass"} 0
verdict{verdict="fail"} 0
verdict{verdict="inconclusive"} 1
window_end_timestamp_seconds 1.772326801e+09
window_start_timestamp_seconds 1.772323201e+09
`
	if strings.Join(got, "") != want {
		t.Errorf("got\n%s", text)
	}
}

func TestAnyNameMakesALegalSeries(t *testing.T) {
	d := &Document{Command: "test"}
	for _, name := range []string{"a\"} 1\nb\\", "\xff", "\xfe", `\xff`, "\x1b[2J", "日本"} {
		d.gauge("requests", Count(1), labels{"workload", name})
	}
	d.gauge("attempts", Count(1), labels{"workload", "", "Workload", "", "metadata.teamId", "", "metadata_teamid", "", "__name__", "", "instance", "", "1st", "", "队", "", "le", ""})
	text := render(t, d, FormatPrometheus)
	Lint(t, text)
	for _, want := range []string{
		`{workload="a\"} 1\nb\\"}`, `{workload="\\xff"}`, `{workload="\\xfe"}`, `{workload="\\xff",repeat="2"}`, `{workload="\\x1b[2J"}`, `{workload="日本"}`,
		`{workload="",workload_2="",metadata_teamid="",metadata_teamid_2="",name="",by_instance="",by_1st="",by_="",by_le=""}`,
	} {
		if !strings.Contains(text, want) {
			t.Errorf("no %s in\n%s", want, text)
		}
	}
}
