package remote

import (
	"strings"
	"testing"
	"time"
)

func TestAnAddressIsShownWithoutItsSecrets(t *testing.T) {
	for typed, want := range map[string]string{
		"postgres://me:hush@db:5432/logs?table=t":         "postgres://me@db:5432/logs?table=t",
		"postgres://me@corp:hush@db/logs":                 "postgres://me@corp@db/logs",
		"postgres://me:hush@hush@db/logs":                 "postgres://me@db/logs",
		"postgres://me:hush/hush#hush@db/logs":            "postgres://me@db/logs",
		"postgres://me:5432/hush@db/logs":                 "postgres://me@db/logs",
		"postgres://me:%hush@db/logs":                     "postgres://me@db/logs",
		"postgres://db/logs?password=hush&table=t":        "postgres://db/logs?table=t",
		"postgres://db/logs?table=t&sslpassword=hush":     "postgres://db/logs?table=t",
		"clickhouse://db:8123/?Password=hush@hush&user=x": "clickhouse://db:8123/?user=x",
		"azblob://logs/2026?sv=1&sig=hush":                "azblob://logs/2026?sv=1",
		"s3://logs/a:b@c/":                                "s3://logs/a:b@c/",
	} {
		a, err := Parse(typed)
		switch {
		case err == nil && a.String() != want:
			t.Errorf("%s is shown as %s, want %s", typed, a, want)
		case err != nil && !strings.HasPrefix(err.Error(), want+" is not a valid URL"):
			t.Errorf("%s: %v", typed, err)
		}
	}
}

func TestHideFindsAPasswordInAnyArgument(t *testing.T) {
	for _, arg := range []string{
		"--policy=postgres://me:hush@db/logs", "postgres:/me:hush@db/logs", "jdbc:postgresql://db/logs?password=hush", "host=db password=hush",
	} {
		if got := Hide("open "+strings.ReplaceAll(arg, "//", "/")+": no such file", []string{"analyze", arg}); strings.Contains(got, "hush") {
			t.Errorf("it prints %s", got)
		}
	}
}

func TestParseTakesItsOwnParameters(t *testing.T) {
	a, err := Parse("Postgres://db/logs?table=My%20Log&stall_timeout=90s&sslmode=require")
	if err != nil || a.Table != "My Log" || a.Stall != 90*time.Second || a.URL.String() != "postgres://db/logs?sslmode=require" {
		t.Errorf("got %+v, %v", a, err)
	}
	if _, err := Parse("s3://logs?stall_timeout=soon"); err == nil || !strings.Contains(err.Error(), `stall_timeout "soon"`) {
		t.Errorf("got %v", err)
	}
}
