package report_test

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/mattn/go-runewidth"

	"github.com/hindcast/hindcast/cmd"
	"github.com/hindcast/hindcast/internal/testbed/world"
	"github.com/hindcast/hindcast/report"
	"github.com/hindcast/hindcast/routing"
)

// The names that a log's routes and workload get.
const (
	scriptName  = "<script>"
	formulaName = "=1+1"
	imageName   = "@<img src=x>"
)

var analysisCommands = map[string]string{
	"analyze":   "log.csv --policy policy.yaml --by route",
	"spend":     "log.csv --policy policy.yaml",
	"budget":    "log.csv --policy policy.yaml --target 99%",
	"simulate":  "log.csv --baseline policy.yaml --policy new.yaml --scenario <script>:outage:1m",
	"compare":   "log.csv --baseline policy.yaml --candidate new.yaml --rollout 50,100",
	"backtest":  "log.csv --policy policy.yaml",
	"recommend": "log.csv --policy policy.yaml --max-cost +50% --min-accepted 0.98 --out tuned",
}

// enterAwkwardWorld moves to a folder with a log and two policies whose names are markup and formulas.
func enterAwkwardWorld(t *testing.T) {
	t.Chdir(t.TempDir())
	w, err := world.New("outages", world.Options{Seed: 1, Requests: 2500})
	var log bytes.Buffer
	if err == nil {
		err = w.WriteLog(&log)
	}
	if err != nil {
		t.Fatal(err)
	}
	rename := func(quote string) *strings.Replacer {
		return strings.NewReplacer("main", quote+scriptName+quote, "backup", quote+formulaName+quote, "chat", quote+imageName+quote)
	}
	yaml := func(p *routing.Policy) string { return rename(`"`).Replace(string(p.YAML())) }
	for name, text := range map[string]string{"log.csv": rename("").Replace(log.String()), "policy.yaml": yaml(w.Logged), "new.yaml": yaml(w.Candidates()[0].Policy)} {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

var notANumber = regexp.MustCompile(`NaN|[+-]Inf|%!`)

func output(t *testing.T, command, format string) string {
	t.Helper()
	var stdout, stderr bytes.Buffer
	args := append([]string{command, "--format", format}, strings.Fields(analysisCommands[command])...)
	if code := cmd.Run(t.Context(), args, nil, &stdout, &stderr); code == 2 || stdout.Len() == 0 {
		t.Fatalf("%s exits %d: %s", args, code, &stderr)
	}
	if bad := notANumber.FindString(stdout.String()); bad != "" {
		t.Errorf("%s as %s holds %q", command, format, bad)
	}
	return stdout.String()
}

func TestEveryCommandsPage(t *testing.T) {
	enterAwkwardWorld(t)
	browser := report.OpenBrowser(t)
	for command := range analysisCommands {
		page := output(t, command, "html")
		if charts := report.Visit(browser, t, page); charts == 0 || charts != strings.Count(page, "<figure>") {
			t.Errorf("%s draws %d of its %d charts", command, charts, strings.Count(page, "<figure>"))
		}
		if !strings.Contains(page, "@&lt;img src=x&gt;") {
			t.Errorf("%s does not name the workload", command)
		}
	}
}

// diffBlock matches a diff, whose lines are the user's own and can be neither wrapped nor escaped.
var diffBlock = regexp.MustCompile(`(?m)^--- .*\n\+\+\+ .*\n(.+\n)*`)

func TestEveryCommandsText(t *testing.T) {
	enterAwkwardWorld(t)
	for command := range analysisCommands {
		for line := range strings.Lines(diffBlock.ReplaceAllString(output(t, command, "table"), "")) {
			if runewidth.StringWidth(strings.TrimSuffix(line, "\n")) > 80 && !strings.HasPrefix(line, "Next: ") {
				t.Errorf("%s is wider than a terminal: %s", command, line)
			}
		}
		if text := diffBlock.ReplaceAllString(output(t, command, "markdown"), ""); strings.Contains(text, scriptName) || strings.Contains(text, imageName) {
			t.Errorf("%s leaves a name as markup:\n%s", command, text)
		}
		if !json.Valid([]byte(output(t, command, "json"))) {
			t.Errorf("%s writes broken JSON", command)
		}
		metrics := output(t, command, "prometheus")
		if report.Lint(t, metrics); !strings.Contains(metrics, "hindcast_"+command+"_accepted_ratio{") || !strings.Contains(metrics, `workload="`+imageName+`"`) {
			t.Errorf("%s lacks a workload's metrics:\n%s", command, metrics)
		}
		rows, err := csv.NewReader(strings.NewReader(output(t, command, "csv"))).ReadAll()
		if err != nil || len(rows) < 2 {
			t.Errorf("%s writes %d rows of CSV: %v", command, len(rows), err)
		}
		for _, row := range rows {
			for _, cell := range row {
				if _, err := strconv.ParseFloat(cell, 64); err != nil && strings.IndexAny(cell, "=+-@") == 0 {
					t.Errorf("%s leaves %q for a spreadsheet to run", command, cell)
				}
			}
		}
	}
}
