package cmd

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/hindcast/hindcast/internal/testkit"
)

func TestANightWithPartOfItsTrafficMissingDoesNotPass(t *testing.T) {
	t.Chdir(t.TempDir())
	// calls writes one every three minutes, from so many hours ago until so many.
	calls := func(workload string, from, to int, outcome string) string {
		var rows strings.Builder
		for ago := time.Duration(from) * time.Hour; ago > time.Duration(to)*time.Hour; ago -= 3 * time.Minute {
			fmt.Fprintf(&rows, "%s,%d,main,%s,900\n", workload, time.Now().Add(-ago).Unix(), outcome)
		}
		return rows.String()
	}
	testkit.Save(t, ".", "slo.yaml", "version: 1\nworkloads: {chat: {min_accepted: 90%}, batch: {min_accepted: 90%}}\n")
	batch := calls("batch", 23, 20, "accepted")
	for name, c := range map[string]struct {
		log, says string
		code      int
	}{
		"steady":            {calls("chat", 72, 0, "accepted") + batch, "PASS", exitDone},
		"stopped":           {calls("chat", 72, 20, "accepted") + batch, "no request after", exitTooLittleEvidence},
		"quiet as ever":     {calls("chat", 72, 68, "accepted") + calls("chat", 48, 44, "accepted") + calls("chat", 24, 20, "accepted") + batch, "PASS", exitDone},
		"idle":              {calls("chat", 72, 0, "accepted"), "may be idle", exitTooLittleEvidence},
		"idle, and failing": {calls("chat", 72, 12, "accepted") + calls("chat", 12, 0, "overload"), "may be idle", exitLimitNotMet},
	} {
		testkit.Save(t, ".", "log.csv", "workload,started_at,route,outcome,latency_ms\n"+c.log)
		var out strings.Builder
		code := Run(t.Context(), strings.Fields("analyze log.csv --since 24h --slo slo.yaml"), nil, &out, &out)
		if code != c.code || !strings.Contains(strings.Join(strings.Fields(out.String()), " "), c.says) {
			t.Errorf("%s exits %d, want %d and %q:\n%s", name, code, c.code, c.says, &out)
		}
	}
}
