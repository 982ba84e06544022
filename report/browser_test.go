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

func TestPageInABrowser(t *testing.T) {
	const name = `"><script>document.title=1</script><img src=x>`
	page := render(t, exampleDocument(name, 2000), FormatHTML)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte(page)) }))
	defer server.Close()

	ctx := openBrowser(t)
	var mu sync.Mutex
	var noticed []string
	err := chromedp.Listen(ctx, func(event any) {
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
	for _, selector := range []string{"h1", "h2", "td", "th", "li", "pre", "figcaption", ".legend", ".lanes span", "svg text"} {
		texts := evaluate[[]string](ctx, t, `[...document.querySelectorAll("`+selector+`")].map(e => e.textContent)`)
		if !slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(text, name) }) {
			t.Errorf("no %s shows the name: %q", selector, texts)
		}
	}
	const drawn = `[...document.querySelectorAll("figure")].filter(f => f.querySelector("path").getBoundingClientRect().width > 30).length`
	for _, pixels := range []int64{1200, 360} {
		if err := chromedp.Do(ctx, chromedp.EmulateViewport(pixels, 800)); err != nil {
			t.Fatal(err)
		}
		if wide := evaluate[int64](ctx, t, `document.documentElement.scrollWidth`); wide > pixels {
			t.Errorf("the page takes %d pixels of %d", wide, pixels)
		}
		if n := evaluate[int](ctx, t, drawn); n != 5 {
			t.Errorf("%d charts of 5 are drawn at %d pixels", n, pixels)
		}
	}
	mu.Lock()
	defer mu.Unlock()
	if !slices.Equal(noticed, []string{server.URL + "/"}) {
		t.Errorf("want one request and an empty console, got %q", noticed)
	}
}
