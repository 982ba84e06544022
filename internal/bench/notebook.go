package main

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
)

// notebookRun is one replay by the SimPy notebook.
type notebookRun struct {
	usage
	// PerSecond is the requests that it replayed each second, reading left out.
	PerSecond float64 `json:"requests_per_second"`
}

func (b *bench) notebookPath() string { return filepath.Join(b.corpus, "peers", "notebook.py") }

// hasNotebook reports whether the notebook can run, and prints why when it cannot.
func (b *bench) hasNotebook() bool {
	if _, err := os.Stat(b.notebookPath()); err != nil {
		b.say("No comparison with SimPy: set CORPUS to the folder that holds peers/notebook.py.\n")
		return false
	}
	if _, err := measure(exec.Command(b.python, "-c", "import simpy, numpy, yaml")); err != nil {
		b.say("No comparison with SimPy: set PYTHON to an interpreter that has simpy, numpy and pyyaml.\n")
		return false
	}
	return true
}

var notebookRuns = map[string]notebookRun{}

// notebook replays a log of one workload under a policy file. Sections share the result.
func (b *bench) notebook(l syntheticLog, policy string) (notebookRun, error) {
	n, ok := notebookRuns[policy]
	if ok {
		return n, nil
	}
	log, err := l.gzipped()
	if err == nil {
		n.usage, err = measure(exec.Command(b.python, b.notebookPath(), "simulate", log, policy))
	}
	if err == nil {
		err = json.Unmarshal(n.stdout, &n)
	}
	if err == nil {
		notebookRuns[policy] = n
	}
	return n, err
}
