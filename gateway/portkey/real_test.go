//go:build portkey

package portkey_test

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hindcast/hindcast/gateway/gatewaytest"
)

// startPortkey runs the package in the folder PORTKEY on loopback, and returns its address.
func startPortkey(t *testing.T) string {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil || free.Close() != nil {
		t.Fatal("no free port:", err)
	}
	address := free.Addr().(*net.TCPAddr)
	server := filepath.Join(os.Getenv("PORTKEY"), "build", "start-server.js")
	cmd := exec.CommandContext(t.Context(), "node", "--require", "./testdata/loopback.cjs", server, fmt.Sprint("--port=", address.Port), "--headless")
	cmd.Env = []string{"PATH=" + os.Getenv("PATH")}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() }) // the context has ended it
	for range 300 {
		if conn, err := net.Dial("tcp", address.String()); err == nil && conn.Close() == nil {
			return "http://" + address.String()
		}
		time.Sleep(100 * time.Millisecond)
	}
	t.Fatal("Portkey did not start; PORTKEY must be the folder of the package @portkey-ai/gateway")
	return ""
}

// pointAt gives every target the mock's address, so that none calls a real provider.
func pointAt(target map[string]any, address string) {
	target["custom_host"] = address + "/v1"
	targets, _ := target["targets"].([]any)
	for _, child := range targets {
		pointAt(child.(map[string]any), address)
	}
	if targets == nil && target["api_key"] == nil {
		target["api_key"] = "placeholder"
	}
}

func askPortkey(t *testing.T, gateway string, s gatewaytest.Story, address string) func() bool {
	var config map[string]any
	if err := json.Unmarshal([]byte(s.Config), &config); err != nil {
		t.Fatal(err)
	}
	pointAt(config, address)
	header, _ := json.Marshal(config) // it was JSON
	return func() bool {
		body := strings.NewReader(`{"model": "m", "messages": [{"role": "user", "content": "hi"}]}`)
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, gateway+"/v1/chat/completions", body)
		if err != nil {
			t.Fatal(err)
		}
		request.Header.Set("Content-Type", "application/json")
		request.Header.Set("X-Portkey-Config", string(header))
		request.Header.Set("X-Portkey-Metadata", fmt.Sprintf(`{"workload": %[1]q, "environment": %[1]q}`, s.Ask))
		response, err := http.DefaultClient.Do(request)
		if err != nil || response.Body.Close() != nil {
			t.Fatal(err)
		}
		return response.StatusCode == http.StatusOK
	}
}

func TestRealPortkey(t *testing.T) {
	gateway := startPortkey(t)
	var stories []gatewaytest.Story
	for _, s := range portkeyStories {
		if !strings.Contains(s.Config, "loadbalance") { // whose draw cannot be scripted
			stories = append(stories, s)
		}
	}
	for _, s := range gatewaytest.ExportStories {
		if strings.Contains(s.Config, "breakers") {
			continue
		}
		e := gatewaytest.MustExport(t, s.Config, "portkey")
		if s.Config = string(e.Text); e.Policy.WorkloadIndex(s.Ask) < 0 {
			s.Ask = gatewaytest.All
		}
		stories = append(stories, s)
	}
	for _, s := range stories {
		s.CheckReal(t, func(t *testing.T, address string) func() bool { return askPortkey(t, gateway, s, address) })
	}
}
