//go:build sources

package sourcetest

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/hindcast/hindcast/internal/testbed/world"
	"github.com/hindcast/hindcast/internal/testkit"
)

func TestSourcesPromtoolPassesEveryCommandsMetrics(t *testing.T) {
	t.Chdir(t.TempDir())
	w := testkit.Must(world.New("streaming", world.Options{Seed: 1, Requests: 2500}))
	testkit.Check(t, w.Save("."))
	testkit.Save(t, ".", "new.yaml", string(w.Candidates()[0].Policy.YAML()))
	testkit.Save(t, ".", "odd.csv", "workload,started_at,latency_ms,route,outcome,instance,teamId\n\"a\"\"}\\\n日本\",2026-03-01T00:00:00Z,50,\x1b[2J,accepted,pod-1,7\n")
	for _, line := range []string{
		"analyze attempts.csv --policy policy.yaml --by day,route --max-p99 1ms --max-ttft 1h",
		"analyze odd.csv --label teamId --by instance,teamId --max-cost 1",
		"ingest attempts.csv",
		"spend attempts.csv --policy policy.yaml",
		"budget attempts.csv --policy policy.yaml --target 99%",
		"simulate attempts.csv --baseline policy.yaml --policy new.yaml",
		"compare attempts.csv --baseline policy.yaml --candidate new.yaml",
		"backtest attempts.csv --policy policy.yaml",
		"recommend attempts.csv --policy policy.yaml --out tuned",
		"explain policy.yaml",
	} {
		args := strings.Fields(line)
		out := run(t.Context(), append(args, "--format", "prometheus")...)
		if out.code == 2 || !strings.Contains(out.stdout, "\nhindcast_"+args[0]+"_") {
			t.Fatalf("%s exits %d: %s", line, out.code, out.stderr)
		}
		promtool := exec.CommandContext(t.Context(), "promtool", "check", "metrics")
		promtool.Stdin = strings.NewReader(out.stdout)
		if said, err := promtool.CombinedOutput(); err != nil || len(said) > 0 {
			t.Errorf("%s: promtool: %v: %s", line, err, said)
		}
	}
}
