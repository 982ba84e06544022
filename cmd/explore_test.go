//go:build unix

package cmd

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/hindcast/hindcast/internal/access"
	"github.com/hindcast/hindcast/internal/testbed/world"
)

const exploreKey = "sk-proj-4f9a1c77e0b24d6f8a35"

// startExplore serves a synthetic log, and returns the page's address.
func startExplore(t *testing.T, token string) string {
	t.Chdir(t.TempDir())
	t.Setenv(access.TokenVariable, token)
	w, err := world.New("outages", world.Options{Seed: 1, Requests: 2000})
	var log bytes.Buffer
	if err == nil {
		err = w.WriteLog(&log)
	}
	if err != nil {
		t.Fatal(err)
	}
	save(t, "log.csv", log.String())
	save(t, "policy.yaml", string(w.Logged.YAML()))
	explore := startCommand(t, "explore", "log.csv", "--policy", "policy.yaml", "--listen", "127.0.0.1:0")
	t.Cleanup(func() {
		explore.stop()
		explore.wait(0)
		if files, _ := os.ReadDir("."); len(files) != 2 {
			t.Errorf("it wrote a file: %v", files)
		}
	})
	return explore.await(loopbackURL)
}

func get(t *testing.T, url string, headers ...string) (status int, body string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	if err != nil {
		t.Fatal(err)
	}
	for i := 0; i < len(headers); i += 2 {
		if request.Header.Set(headers[i], headers[i+1]); headers[i] == "Host" {
			request.Host = headers[i+1]
		}
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return response.StatusCode, string(text)
}

func TestExploreAnswersOnlyThisMachinesUser(t *testing.T) {
	address := startExplore(t, "")
	for _, c := range []struct {
		want    int
		path    string
		headers []string
	}{
		{200, "/", nil},
		{200, "/", []string{"Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "document"}},
		{403, "/", []string{"Origin", "https://example.com"}},
		{403, "/what-if.yaml", []string{"Host", "example.com"}},
		{403, "/?recommend=1", []string{"Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "image"}},
		{400, "/?traffic=99", nil},
		{400, "/what-if.diff?s0=-1", nil},
		{404, "/log.csv", nil},
	} {
		if status, body := get(t, address+c.path, c.headers...); status != c.want {
			t.Errorf("%s with %v gets %d, want %d: %.200s", c.path, c.headers, status, c.want, body)
		}
	}
	var said bytes.Buffer
	if code := Run(t.Context(), []string{"explore", "log.csv", "--listen", "192.0.2.1:8472"}, nil, io.Discard, &said); code != exitBadInput || !strings.Contains(said.String(), access.TokenVariable) {
		t.Errorf("another address without a token exits %d: %s", code, &said)
	}
}

func TestExploreWithATokenAsksForIt(t *testing.T) {
	const token = "a-secret-of-some-length"
	address := startExplore(t, token)
	for url, want := range map[string]int{
		address:                 401,
		address + "/explore.js": 401,
		strings.Replace(address, "//", "//me:wrong@", 1):     401,
		strings.Replace(address, "//", "//me:"+token+"@", 1): 200,
	} {
		if status, _ := get(t, url); status != want {
			t.Errorf("%s gets %d, want %d", url, status, want)
		}
	}
	if status, _ := get(t, address, "Authorization", "Bearer "+token, "Host", "example.com"); status != 200 {
		t.Errorf("the bearer of the token gets %d", status)
	}
}

func TestExploreGivesAGatewaysDiffWithoutItsKeys(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv(access.TokenVariable, "")
	save(t, "config.yaml", `model_list:
  - model_name: chat
    litellm_params:
      model: openai/gpt-4o
      api_key: `+exploreKey+`
      timeout: 30
router_settings:
  num_retries: 0
`)
	log := "started_at,workload,route,outcome,latency_ms\n"
	for i := range 600 {
		log += fmt.Sprintf("%d,chat,chat,accepted,%d\n", 1772409600+10*i, 500+i*37%1500)
	}
	save(t, "log.csv", log)
	explore := startCommand(t, "explore", "log.csv", "--policy", "config.yaml", "--listen", "127.0.0.1:0")
	address := explore.await(loopbackURL)
	_, page := get(t, address)
	slider := regexp.MustCompile(`<label for="(s\d+)">timeout <small>model_list`).FindStringSubmatch(page)
	if slider == nil {
		t.Fatalf("no control for the deployment's timeout:\n%s", page)
	}
	for path, want := range map[string]string{"/": "Download what-if.diff", "/what-if.diff": "-      timeout: 30\n+      timeout: ", "/what-if.yaml": "workloads:"} {
		if _, body := get(t, address+path+"?"+slider[1]+"=3"); !strings.Contains(body, want) || strings.Contains(body, exploreKey) {
			t.Errorf("%s should hold %q and no key:\n%s", path, want, body)
		}
	}
	explore.stop()
	explore.wait(0)
}
