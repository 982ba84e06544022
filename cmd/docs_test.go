package cmd

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

var (
	shellBlock = regexp.MustCompile("(?ms)^```sh\n(.*?)^```$")
	exitNote   = regexp.MustCompile(`(?m)# exits (\d+).*$`)
	demoLine   = regexp.MustCompile(`(?m)^hindcast demo *(#.*)?$`)
)

// pageScript turns a page's sh blocks into a script. A command that should not exit 0 ends in "# exits 1".
func pageScript(page []byte) (script string) {
	for _, block := range shellBlock.FindAllSubmatch(page, -1) {
		script += string(block[1])
	}
	script = strings.ReplaceAll(script, "go run ./cmd/hindcast", "hindcast")
	script = demoLine.ReplaceAllString(script, "test -d hindcast-demo") // it has run already, once for all pages
	return exitNote.ReplaceAllString(script, `&& exit 99 || test $$? -eq $1`)
}

// TestDemo runs the demo, and then every page's examples on what it left.
func TestDemo(t *testing.T) {
	left := filepath.Join(t.TempDir(), "hindcast-demo")
	var stdout, stderr bytes.Buffer
	if code := Run(t.Context(), []string{"demo", "--out", left}, nil, &stdout, &stderr); code != exitDone {
		t.Fatalf("exit code %d: %s", code, &stderr)
	}
	if text := stdout.String(); !strings.Contains(text, "synthetic") || !strings.Contains(text, " → ") || strings.Contains(stderr.String(), "warning") {
		t.Errorf("want changes for synthetic data and no warning, got:\n%s%s", text, &stderr)
	}

	scripts := t.TempDir()
	add := func(name, script string) {
		archive := "exec sh -ex page.sh\n-- page.sh --\n" + script
		if err := os.WriteFile(filepath.Join(scripts, name+".txtar"), []byte(archive), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	_, suggested, _ := strings.Cut(strings.ReplaceAll(stdout.String(), left, "hindcast-demo"), "\n  hindcast ")
	suggested, _, _ = strings.Cut(suggested, "\n\n")
	add("suggested", "hindcast "+suggested+"\n")

	pages, _ := filepath.Glob("../docs/*.md")
	top, _ := filepath.Glob("../*.md")
	for _, path := range append(pages, top...) {
		page, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		if script := pageScript(page); script != "" {
			add(strings.TrimSuffix(filepath.Base(path), ".md"), script)
		}
	}
	params := scriptParams(t, scripts)
	params.Setup = func(env *testscript.Env) error {
		return os.CopyFS(filepath.Join(env.WorkDir, "hindcast-demo"), os.DirFS(left))
	}
	testscript.Run(t, params)
}
