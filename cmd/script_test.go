package cmd

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/hindcast/hindcast/internal/testbed/world"
)

var update = flag.Bool("update", false, "rewrite the files that scripts compare with cmp")

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){
		"hindcast": Main,
	})
}

// TestScripts runs the journeys in testdata/script. $SHARED is the testdata folder.
func TestScripts(t *testing.T) {
	testscript.Run(t, scriptParams(t, "testdata/script"))
}

func scriptParams(t *testing.T, dir string) testscript.Params {
	here, err := os.Getwd()
	if err != nil {
		t.Fatal(err)
	}
	return testscript.Params{
		Dir: dir, UpdateScripts: *update, RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Setenv("SHARED", here+"/testdata")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits, "fits": fits, "json": jsonValue, "world": saveWorld},
	}
}

// saveWorld writes a synthetic world's attempts.csv and policy.yaml, and each usual candidate as NAME.yaml.
// Given a candidate's name, or "policy", that serves half of the requests as policy_version v2:
//
//	world outages 5000
//	world outages 5000 hedge
func saveWorld(ts *testscript.TestScript, _ bool, args []string) {
	requests, err := strconv.Atoi(args[1])
	ts.Check(err)
	w, err := world.New(args[0], world.Options{Seed: 1, Requests: requests})
	ts.Check(err)
	var arms []world.Arm
	for _, c := range append(w.Candidates(), world.Candidate{Name: "policy", Policy: w.Logged}) {
		ts.Check(os.WriteFile(ts.MkAbs(c.Name+".yaml"), c.Policy.YAML(), 0o600))
		if len(args) > 2 && args[2] == c.Name {
			arms = w.Canary(c.Policy, 0.5)
		}
	}
	ts.Check(w.Save(ts.MkAbs("."), arms...))
}

// exits runs a program and checks its exit code: exits 2 hindcast analyze missing.csv
func exits(ts *testscript.TestScript, _ bool, args []string) {
	code := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}

// diffBlock matches a diff, whose lines are the user's own and cannot be wrapped.
var diffBlock = regexp.MustCompile(`(?m)^--- .*\n\+\+\+ .*\n(.+\n)*`)

// fits checks that a file, or stdout, fits a terminal of 80 columns: fits stdout
func fits(ts *testscript.TestScript, _ bool, args []string) {
	for line := range strings.SplitSeq(diffBlock.ReplaceAllString(ts.ReadFile(args[0]), ""), "\n") {
		if n := utf8.RuneCountInString(line); n > 80 && !strings.HasPrefix(line, "Next: ") {
			ts.Fatalf("a line takes %d columns: %s", n, line)
		}
	}
}

// jsonValue checks a value in the JSON on stdout against a pattern, or a range:
//
//	json workloads.chat.requests 120
//	json workloads.chat.accepted_rate.value 0.98 0.99
func jsonValue(ts *testscript.TestScript, _ bool, args []string) {
	var value any
	ts.Check(json.Unmarshal([]byte(ts.ReadFile("stdout")), &value))
	for key := range strings.SplitSeq(args[0], ".") {
		object, _ := value.(map[string]any)
		if list, ok := value.([]any); ok {
			object = map[string]any{}
			for i, item := range list {
				object[strconv.Itoa(i)] = item
			}
		}
		var ok bool
		if value, ok = object[key]; !ok {
			ts.Fatalf("no %q in %s", key, args[0])
		}
	}
	text := fmt.Sprint(value)
	if _, isText := value.(string); !isText {
		data, err := json.Marshal(value)
		ts.Check(err)
		text = string(data)
	}
	if len(args) == 2 {
		if !regexp.MustCompile("^(?:" + args[1] + ")$").MatchString(text) {
			ts.Fatalf("%s is %s, want %s", args[0], text, args[1])
		}
		return
	}
	number := func(text string) float64 {
		x, err := strconv.ParseFloat(text, 64)
		ts.Check(err)
		return x
	}
	if x := number(text); x < number(args[1]) || x > number(args[2]) {
		ts.Fatalf("%s is %s, want %s to %s", args[0], text, args[1], args[2])
	}
}

func save(t *testing.T, path, text string) {
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}
