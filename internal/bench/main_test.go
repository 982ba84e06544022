package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/hindcast/hindcast/routing"
)

func TestSectionsAreChosenByName(t *testing.T) {
	register("probe", "a test", func(b *bench) error {
		b.table([]string{"sizes", count(b.sizes(10, 2000, 3000)[1])})
		return nil
	})
	defer delete(sections, "probe")
	var out strings.Builder
	if err := run([]string{"-largest", "2500", "probe"}, &out); err != nil || !strings.Contains(out.String(), "sizes   2,000") || strings.Contains(out.String(), "replay") {
		t.Errorf("error %v, output:\n%s", err, &out)
	}
	if err := run([]string{"probe", "rplay"}, &out); err == nil || !strings.Contains(err.Error(), "replay") {
		t.Errorf("an unknown section gave %v", err)
	}
	if got := (&bench{largest: 5}).sizes(10, 20); !reflect.DeepEqual(got, []int{5}) {
		t.Errorf("sizes: %v", got)
	}
}

func TestGeneratedLogHasThePoliciesThatSectionsUse(t *testing.T) {
	l := syntheticLog{dir: t.TempDir()}
	if err := generate([]string{"outages", "500", l.dir}); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{l.logged(), l.candidate("all-round"), l.candidate("breaker")} {
		if _, err := routing.LoadPolicy(path); err != nil {
			t.Error(err)
		}
	}
	if _, err := l.gzipped(); err != nil {
		t.Error(err)
	}
}

func TestOnceKeepsNothingHalfWritten(t *testing.T) {
	path, writes := filepath.Join(t.TempDir(), "log"), 0
	for _, failure := range []error{errors.New("interrupted"), nil, nil} {
		err := once(path, func(path string) error {
			writes++
			return errors.Join(os.WriteFile(path, nil, 0o600), failure)
		})
		if (err == nil) != (failure == nil) {
			t.Errorf("error %v after %v", err, failure)
		}
	}
	if writes != 2 {
		t.Errorf("%d writes, want the failed one and one more", writes)
	}
}

func TestMeasureReportsOutputMemoryAndFailure(t *testing.T) {
	if u, err := measure(exec.Command("go", "version")); err != nil || u.peakBytes < 1<<20 || !strings.HasPrefix(string(u.stdout), "go version") {
		t.Errorf("%+v, %v", u, err)
	}
	if _, err := measure(exec.Command("go", "nonsense")); err == nil || !strings.Contains(err.Error(), "unknown command") {
		t.Errorf("a failure gave %v", err)
	}
}
