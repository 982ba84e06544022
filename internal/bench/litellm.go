package main

import (
	"bytes"
	_ "embed"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/hindcast/hindcast/answer/drill"
	"github.com/hindcast/hindcast/internal/servers"
	"github.com/hindcast/hindcast/internal/testbed/world"
)

func init() {
	registerCheck("litellm", "drills of the real litellm.Router, which -python must have", checkLiteLLM)
}

//go:embed litellm_router.py
var litellmRouter string

const litellmModels = `# hindcast: sdk
# hindcast: version 1.82.6
model_list:
  - model_name: main
    litellm_params: {model: openai/acme-fast, api_base: "PROVIDERS/main/v1", api_key: none}
  - model_name: backup
    litellm_params: {model: openai/borealis-pro, api_base: "PROVIDERS/backup/v1", api_key: none}
router_settings:
  fallbacks: [{main: [backup]}]
`

var litellmConfigs = []config{
	{"retries", litellmModels + "  num_retries: 2\n  timeout: 8\n"},
	{"cooldown", litellmModels + "  num_retries: 1\n  timeout: 5\n  allowed_fails: 4\n  cooldown_time: 10\n"},
}

var litellmFaults = []string{"main:outage:8s@10s", "main:429=50%:8s@32s", "main:hang=30%:8s@50s", "backup:5xx=5%:70s@0s"}

func checkLiteLLM(b *bench) error {
	const requests, length = 560, 70 * time.Second // LiteLLM spends much CPU on each failure
	dir := filepath.Join(b.dir, "litellm")
	w, err := world.New("calm", world.Options{Seed: benchSeed, Requests: requests, Span: length})
	if err != nil {
		return err
	}
	// In LiteLLM a workload has the name of the model group that it asks for.
	var log bytes.Buffer
	if err := errors.Join(os.MkdirAll(dir, 0o750), w.WriteLog(&log)); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(dir, world.LogFile), bytes.ReplaceAll(log.Bytes(), []byte(",chat,"), []byte(",main,")), 0o600); err != nil {
		return err
	}
	results, err := b.drillEach(dir, litellmConfigs, b.drillLiteLLM)
	if err != nil {
		return err
	}
	var lines []string
	agreed := true
	for i, o := range results {
		lines, agreed = append(lines, b.compareLive(litellmConfigs[i].name, o.Observed, o.Predicted)), agreed && len(o.Misses) == 0
	}
	if !agreed {
		return fmt.Errorf("LiteLLM DISAGREES with the prediction. %s", strings.Join(lines, "; "))
	}
	b.say("LiteLLM agrees with the prediction. %s", strings.Join(lines, "; "))
	return nil
}

func (b *bench) drillLiteLLM(dir string, c config) (_ *drill.Outcome, err error) {
	path := filepath.Join(dir, c.name+".yaml")
	providers, err := pointAtProviders(path, c.text)
	if err != nil {
		return nil, err
	}
	gateway, err := servers.Start(func(address string) *exec.Cmd {
		_, port, _ := net.SplitHostPort(address) // it is a listener's own
		run := exec.Command(b.python, "-c", litellmRouter, path, port)
		run.Env = append(os.Environ(), "LITELLM_LOCAL_MODEL_COST_MAP=True", "LITELLM_LOG=CRITICAL") // it would fetch prices otherwise
		return run
	})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, gateway.Stop()) }()
	return b.drill(dir, "main", litellmFaults, "--policy", path, "--gateway", apiOf(gateway), "--listen", providers)
}
