package report_test

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/cmd"
	"github.com/hindcast/hindcast/internal/access"
	"github.com/hindcast/hindcast/report"
)

// explorer is a person at explore's page, who has only a keyboard.
type explorer struct {
	t       *testing.T
	browser context.Context
}

func openExplore(t *testing.T, width int64) explorer {
	x := explorer{t, report.OpenBrowser(t)}
	enterAwkwardWorld(t)
	t.Setenv(access.TokenVariable, "")
	ctx, stop := context.WithCancel(t.Context())
	from, to := io.Pipe()
	ended := make(chan int)
	go func() {
		code := cmd.Run(ctx, strings.Fields("explore log.csv --policy policy.yaml --listen 127.0.0.1:0"), nil, io.Discard, to)
		_ = to.Close()
		ended <- code
	}()
	t.Cleanup(func() { stop(); <-ended })
	for said := bufio.NewScanner(from); said.Scan(); {
		if address := regexp.MustCompile(`http://\S+`).FindString(said.Text()); address != "" {
			x.do(chromedp.EmulateViewport(width, 800), chromedp.Navigate(address))
			return x
		}
		t.Log(said.Text())
	}
	t.Fatal("explore did not start")
	return x
}

func (x explorer) do(actions ...chromedp.Action[chromedp.Void]) {
	x.t.Helper()
	if err := chromedp.Do(x.browser, actions...); err != nil {
		x.t.Fatal(err)
	}
}

func (x explorer) text(expression string) string {
	x.t.Helper()
	return report.EvaluateText(x.browser, x.t, expression)
}

// tabTo presses Tab until the control with this label has the focus.
func (x explorer) tabTo(label string) {
	x.t.Helper()
	for range 100 {
		x.do(chromedp.KeyEvent(kb.Tab))
		if strings.HasPrefix(x.text(`(document.activeElement.labels?.[0] ?? document.activeElement).textContent`), label) {
			return
		}
	}
	x.t.Fatalf("Tab never reaches %q", label)
}

// press types keys, and waits for the page to catch up.
func (x explorer) press(keys string) {
	x.t.Helper()
	x.do(chromedp.KeyEvent(keys), chromedp.WaitReady("body:not(.stale)"))
}

func (x explorer) figures() string {
	return x.text(`document.querySelector("#figures .tiles").textContent`)
}

// agreesWithSimulate holds the page's table against simulate's figures for the policy that the page offers.
func (x explorer) agreesWithSimulate(flags string) {
	x.t.Helper()
	response, err := http.Get(x.text(`document.querySelector("a[download$=yaml]").href`))
	if err != nil {
		x.t.Fatal(err)
	}
	defer response.Body.Close()
	policy, err := io.ReadAll(response.Body)
	if err == nil {
		err = os.WriteFile("what-if.yaml", policy, 0o600)
	}
	var out strings.Builder
	cmd.Run(x.t.Context(), strings.Fields("simulate log.csv --baseline policy.yaml --policy what-if.yaml --format json "+flags), nil, &out, io.Discard)
	var result struct {
		Workloads map[string]struct {
			figure.Set
			Baseline figure.Set
		}
	}
	if err == nil {
		err = json.Unmarshal([]byte(out.String()), &result)
	}
	if err != nil {
		x.t.Fatal(err)
	}
	rows := x.text(`[...document.querySelectorAll("tr")].map(r => [...r.cells].map(c => c.textContent.trim()).join("|")).join("\n")`)
	w := result.Workloads[imageName]
	for _, n := range []figure.Name{figure.AcceptedP99, figure.AcceptedRate, figure.CostPerAccepted, figure.AttemptsPerRequest} {
		if want := n.String() + "|" + report.Of(&w.Baseline, n).WithInterval() + "|" + report.Of(&w.Set, n).WithInterval() + "|"; !strings.Contains(rows, want) {
			x.t.Errorf("simulate %s gives %s, and the page:\n%s", flags, want, rows)
		}
	}
}

func TestExploreByKeyboardGivesSimulatesFigures(t *testing.T) {
	x := openExplore(t, 1280)
	today := x.figures()
	x.tabTo("timeout")
	x.press(kb.Home + strings.Repeat(kb.ArrowRight, 12))
	changed := x.figures()
	if changed == today {
		t.Errorf("a shorter timeout leaves the figures at %s", today)
	}
	if spoken := x.text(`document.activeElement.getAttribute("aria-valuetext")`); !strings.Contains(x.text(`document.querySelector(".diff .added").textContent`), spoken) {
		t.Errorf("the slider says %q, which the diff does not", spoken)
	}
	x.agreesWithSimulate("")

	x.do(chromedp.Reload())
	if x.figures() != changed {
		t.Errorf("the page's address gives %s, not %s", x.figures(), changed)
	}
	x.tabTo("traffic")
	x.press(kb.ArrowRight)
	x.tabTo("trouble on")
	x.press(kb.ArrowDown)
	x.agreesWithSimulate("--traffic 1.25x --scenario <script>:outage:20m")
	report.CheckLayout(x.browser, t, 1280)

	x.tabTo("Recommend")
	x.press(kb.Enter)
	if found := x.text(`document.querySelector("#results section").textContent`); !strings.Contains(found, "hindcast recommend log.csv --policy policy.yaml") {
		t.Errorf("the button gives %s", found)
	}
	if n := x.text(`String(document.querySelectorAll("img, script:not([src])").length)`); n != "0" {
		t.Errorf("a name became %s elements", n)
	}
}

func TestExploreOnAPhoneKeepsItsFiguresInViewAndGoesBack(t *testing.T) {
	x := openExplore(t, 360)
	today := x.figures()
	x.tabTo("timeout")
	x.press(kb.Home)
	report.CheckLayout(x.browser, t, 360)
	x.tabTo("Back to today")
	if top := x.text(`String(document.querySelector("#figures").getBoundingClientRect().top)`); top != "0" || x.figures() == today {
		t.Errorf("the figures are at %s px, and say %s", top, x.figures())
	}
	if x.press(kb.Enter); x.figures() != today {
		t.Errorf("back at today, the figures are %s, not %s", x.figures(), today)
	}
}
