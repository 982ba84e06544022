package report

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
)

// openBrowser starts a headless Chromium that lasts as long as the test.
func openBrowser(t *testing.T) context.Context {
	path, err := exec.LookPath("chromium")
	if err != nil {
		t.Skip("chromium is not on PATH")
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox) // it will not start as root otherwise
	}
	ctx, stop := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(stop)
	ctx, stop = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(stop)
	ctx, stop = chromedp.NewContext(ctx)
	t.Cleanup(stop)
	return ctx
}

func evaluate[T any](ctx context.Context, t *testing.T, expression string) T {
	t.Helper()
	value, err := chromedp.Run(ctx, chromedp.Evaluate[T](expression))
	if err != nil {
		t.Fatal(err)
	}
	return value
}

// visit loads a page and checks what holds for every one: it fetches nothing, runs nothing,
// leaves the console empty, and fits a phone. It returns how many of its charts are drawn there.
func visit(ctx context.Context, t *testing.T, page string) (charts int) {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte(page)) }))
	defer server.Close()
	if err := chromedp.Do(ctx, chromedp.EmulateViewport(360, 640)); err != nil {
		t.Fatal(err)
	}

	var mu sync.Mutex
	var noticed []string
	listening, stop := context.WithCancel(ctx)
	defer stop()
	err := chromedp.Listen(listening, func(event any) {
		mu.Lock()
		defer mu.Unlock()
		switch e := event.(type) {
		case *network.EventRequestWillBeSent:
			if !strings.HasPrefix(e.Request.URL, "data:") {
				noticed = append(noticed, e.Request.URL)
			}
		case *log.EventEntryAdded:
			noticed = append(noticed, e.Entry.Text)
		case *runtime.EventExceptionThrown, *runtime.EventConsoleAPICalled:
			noticed = append(noticed, "a script ran")
		}
	})
	if err == nil {
		err = chromedp.Do(ctx, chromedp.Navigate(server.URL))
	}
	if err != nil {
		t.Fatal(err)
	}

	if n := evaluate[int](ctx, t, `document.querySelectorAll("script, img").length`); n > 0 {
		t.Errorf("a name became %d elements", n)
	}
	checkLayout(ctx, t, 360)
	charts = evaluate[int](ctx, t, `[...document.querySelectorAll("figure")].filter(f => f.querySelector("path, circle")?.getBoundingClientRect().width > 0).length`)
	mu.Lock()
	defer mu.Unlock()
	if !slices.Equal(noticed, []string{server.URL + "/"}) {
		t.Errorf("want one request and an empty console, got %q", noticed)
	}
	return charts
}

// checkLayout checks that nothing on the page is cut off at its width, and that every chart explains itself.
func checkLayout(ctx context.Context, t *testing.T, width int) {
	t.Helper()
	if wide := evaluate[int](ctx, t, `document.documentElement.scrollWidth`); wide > width {
		t.Errorf("the page takes %d pixels of %d", wide, width)
	}
	for fault, expression := range map[string]string{
		"cut off": `[...document.querySelectorAll("h1, td, th, dd, pre, label, .verdict, .bars b, .legend span, .table, svg text")].filter(e => {
			const box = e.getBoundingClientRect()
			return box.width > 0 && (box.left < 0 || box.right > innerWidth || !e.closest("svg") && e.clientWidth > 0 && e.scrollWidth > e.clientWidth + 1)
		})`,
		"without a caption": `[...document.querySelectorAll("figure")].filter(f => !f.querySelector(".note")).map(f => f.firstElementChild)`,
		"with a bare axis": `[...document.querySelectorAll("figure:has(.plot)")].filter(f =>
			[...f.querySelectorAll(".plot > svg > text")].slice(0, 2).some(label => !label.textContent)).map(f => f.firstElementChild)`,
	} {
		if found := evaluate[[]string](ctx, t, expression+`.map(e => e.tagName + " " + e.textContent.slice(0, 90))`); len(found) > 0 {
			t.Errorf("at %d pixels, %s: %q", width, fault, found[:min(len(found), 5)])
		}
	}
}

// firstScreen returns the text that a window of this size shows whole, before any scrolling.
func firstScreen(ctx context.Context, t *testing.T, width, height int) string {
	t.Helper()
	if err := chromedp.Do(ctx, chromedp.EmulateViewport(int64(width), int64(height))); err != nil {
		t.Fatal(err)
	}
	checkLayout(ctx, t, width)
	return evaluate[string](ctx, t, `{
		const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), range = new Range()
		let seen = ""
		while (texts.nextNode()) {
			range.selectNode(texts.currentNode)
			const box = range.getBoundingClientRect()
			if (box.height > 0 && box.bottom <= innerHeight) seen += texts.currentNode.data + " "
		}
		seen
	}`)
}

// These serve the tests of whole commands, which import this package.
var (
	OpenBrowser, Visit, CheckLayout = openBrowser, visit, checkLayout
	FirstScreen, EvaluateText       = firstScreen, evaluate[string]
)

func TestPageInABrowser(t *testing.T) {
	const name = `"><script>document.title=1</script><img src=x>`
	ctx := openBrowser(t)
	if n := visit(ctx, t, render(t, exampleDocument(name, 2000), FormatHTML)); n != 5 {
		t.Errorf("%d charts of 5 are drawn", n)
	}
	for _, selector := range []string{"h1", "h2", "td", "th", "li", "pre", "figcaption", ".legend", ".lanes span", "svg text"} {
		texts := evaluate[[]string](ctx, t, `[...document.querySelectorAll("`+selector+`")].map(e => e.textContent)`)
		if !slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(text, name) }) {
			t.Errorf("no %s shows the name: %q", selector, texts)
		}
	}
}
