//go:build conformance

package cmd

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/hindcast/hindcast/internal/testkit"
)

func TestConformanceEverySampleIsAnalyzed(t *testing.T) {
	paths, err := filepath.Glob(testkit.Corpus(t, "real", "samples", "*", "*.json*"))
	if err != nil || len(paths) == 0 {
		t.Fatalf("found no samples: %v", err)
	}
	for _, path := range append(paths, testkit.Corpus(t, "real", "samples")) {
		if strings.Contains(path, "ground_truth") { // tables of their own, which get a starter mapping
			continue
		}
		t.Run(filepath.Base(path), func(t *testing.T) {
			if workloads, _ := analyzed(t, path).at("workloads").(map[string]any); len(workloads) == 0 {
				t.Error("no workload was reported")
			}
		})
	}
}
