package cmd

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hindcast/hindcast/gateway"
	"github.com/hindcast/hindcast/ingest"
	"github.com/hindcast/hindcast/ingest/remote"
)

// side is --baseline or --candidate: a policy file, a canary's arm, or both.
type side struct {
	// arm is the arm's name, and logs its own logs if it has them.
	arm, logs string
	path      string
}

// sideFlag keeps the text for [parseSide], which must know the other arguments.
func sideFlag(text *string) func(string) error {
	return func(value string) error {
		if *text = value; value == "" {
			return errors.New("give a policy file, the name of an arm, or its logs")
		}
		return nil
	}
}

// parseSide reads POLICY, ARM or ARM=POLICY. An arm is a name in the log, or with mayBeLogs a log of its own.
func parseSide(text string, mayBeLogs bool) side {
	isLogs := func(text string) bool { return mayBeLogs && namesLogs(text) }
	at := strings.Index(text, "=")
	if remote.IsURL(text) || at > 0 && !isFile(text[at+1:]) { // the first = is the URL's or a tag's
		at = strings.LastIndex(text, "=")
	}
	s := side{arm: text}
	switch {
	case isFile(text) && !isLogs(text):
		return side{path: text}
	case at > 0 && !isFile(text) && namesPolicy(text[at+1:]):
		s = side{arm: text[:at], path: text[at+1:]}
	case !isLogs(text) && namesPolicy(text):
		return side{path: text}
	}
	if isLogs(s.arm) {
		s.arm, s.logs = remote.Redact(s.arm), s.arm
	}
	return s
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.IsDir()
}

func hasExtension(path string, extensions ...string) bool {
	return slices.Contains(extensions, strings.ToLower(filepath.Ext(path)))
}

// namesPolicy also holds for a file that is missing, so that the error says so.
func namesPolicy(text string) bool {
	return isFile(text) || hasExtension(text, ".yaml", ".yml", ".json")
}

// namesLogs also holds for a path that is missing, unless it could be the name of an arm.
func namesLogs(text string) bool {
	switch info, err := os.Stat(text); {
	case remote.IsURL(text):
		return true
	case err == nil && info.IsDir():
		return !gateway.IsConfigFile(text)
	case hasExtension(text, ".csv", ".tsv", ".jsonl", ".ndjson", ".log", ".parquet", ".arrow", ".gz", ".zst"):
		return true
	case err != nil:
		return strings.ContainsAny(text, "*?") || strings.HasSuffix(text, "/")
	default:
		return info.Mode().IsRegular() && hasExtension(text, ".json") && ingest.HasJSONRows(text)
	}
}

func (s side) files() []string {
	if s.path == "" {
		return nil
	}
	return []string{s.path}
}
