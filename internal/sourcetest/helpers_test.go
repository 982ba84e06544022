//go:build sources

package sourcetest

import (
	"context"
	"encoding/json"
	"strings"
	"testing"

	"github.com/hindcast/hindcast/cmd"
	"github.com/hindcast/hindcast/internal/servers"
	"github.com/hindcast/hindcast/internal/testkit"
)

// output is what a command line printed, and its exit code.
type output struct {
	stdout, stderr string
	code           int
}

// run runs a command line, which may fail.
func run(ctx context.Context, args ...string) output {
	var stdout, stderr strings.Builder
	code := cmd.Run(ctx, args, strings.NewReader(""), &stdout, &stderr)
	return output{stdout.String(), stderr.String(), code}
}

// result runs a command line that must succeed, and returns its JSON.
func result(t *testing.T, args ...string) (decoded map[string]any) {
	t.Helper()
	out := run(t.Context(), append(args, "--format", "json")...)
	if out.code != 0 {
		t.Fatalf("%v exits %d: %s", args, out.code, out.stderr)
	}
	testkit.Check(t, json.Unmarshal([]byte(out.stdout), &decoded))
	return decoded
}

// sameFigures fails the test unless two results are equal but for their sources and warnings, which name the input.
func sameFigures(t *testing.T, got, want map[string]any) {
	t.Helper()
	lines := func(result map[string]any) []string {
		kept := map[string]any{}
		for key, value := range result {
			if key != "sources" && key != "warnings" {
				kept[key] = value
			}
		}
		if command, ok := kept["worst_incident_command"].(string); ok { // it names the input before the window
			_, kept["worst_incident_command"], _ = strings.Cut(command, " --since ")
		}
		return strings.Split(string(testkit.Must(json.MarshalIndent(kept, "", " "))), "\n")
	}
	a, b := lines(got), lines(want)
	for i := range min(len(a), len(b)) {
		if a[i] != b[i] {
			t.Errorf("the results differ after\n%s\ngot  %s\nwant %s", strings.Join(a[max(i-6, 0):i], "\n"), a[i], b[i])
			return
		}
	}
}

// relayTo starts a relay that lasts as long as the test.
func relayTo(t *testing.T, address string) *servers.Relay {
	t.Helper()
	relay := testkit.Must(servers.NewRelay(address))
	t.Cleanup(func() { testkit.Check(t, relay.Close()) })
	return relay
}
