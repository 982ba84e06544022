// Command bench measures hindcast's speed and memory on synthetic logs, beside
// other tools where they are installed. Ratios within one run are what count.
//
//	go run ./internal/bench                        # every section
//	go run ./internal/bench replay commands        # only these
//	go run ./internal/bench -largest 100000 replay # a quick look
//
// Each section is one file that calls [register] from its init function.
package main

import (
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"runtime"
	"slices"
	"strings"
	"text/tabwriter"
)

// section is one benchmark that can be chosen by name.
type section struct {
	about string
	run   func(*bench) error
	// check marks one that passes or fails, or is a part of another. It runs only when it is named.
	check bool
}

var sections = map[string]section{}

func register(name, about string, run func(*bench) error) {
	sections[name] = section{about, run, false}
}

func registerCheck(name, about string, run func(*bench) error) {
	sections[name] = section{about, run, true}
}

// bench is what sections share: settings, a scratch folder and the output.
type bench struct {
	out io.Writer
	// dir holds the binary, logs and stores. Sections may put their own files there.
	dir string
	// corpus is the folder that holds peers/notebook.py, and python has its packages.
	corpus, python string
	// llama is llama.cpp's server.
	llama   string
	largest int
	binary  string
}

func main() {
	if err := run(os.Args[1:], os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(2)
	}
}

func run(args []string, out io.Writer) error {
	if len(args) > 0 && args[0] == generateVerb {
		return generate(args[1:])
	}
	if len(args) == 2 && args[0] == sqlVerb {
		return runSQL(args[1])
	}
	b, all := &bench{out: out}, slices.Sorted(maps.Keys(sections))
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	flags.StringVar(&b.corpus, "corpus", os.Getenv("CORPUS"), "`folder` that holds peers/notebook.py (default $CORPUS)")
	flags.StringVar(&b.python, "python", "python3", "`interpreter` that has SimPy, Optuna, NumPy and PyYAML, LiteLLM for its drill, or gguf for the pool check")
	flags.StringVar(&b.llama, "llama", "llama-server", "llama.cpp's server `program`, for the pool check")
	flags.StringVar(&b.dir, "dir", "", "`folder` in which to keep the logs for the next run (default: a temporary one)")
	flags.IntVar(&b.largest, "largest", 10_000_000, "leave out logs of more `requests` than this")
	if err := flags.Parse(args); err != nil {
		return err
	}
	chosen := flags.Args()
	if len(chosen) == 0 {
		chosen = slices.DeleteFunc(slices.Clone(all), func(name string) bool { return sections[name].check })
	}
	for _, name := range chosen {
		if _, ok := sections[name]; !ok {
			return fmt.Errorf("no section is named %q; use some of %s", name, strings.Join(all, ", "))
		}
	}
	if b.dir == "" {
		var err error
		if b.dir, err = os.MkdirTemp("", "hindcast-bench-"); err != nil {
			return err
		}
		defer func() { _ = os.RemoveAll(b.dir) }()
	}
	b.say("%s/%s, %d cores, %s", runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), runtime.Version())
	for _, name := range chosen {
		b.say("\n== %s: %s\n", name, sections[name].about)
		if err := sections[name].run(b); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

// say prints a line.
func (b *bench) say(format string, args ...any) { _, _ = fmt.Fprintf(b.out, format+"\n", args...) }

// table prints rows in columns. The first row is the heading.
func (b *bench) table(rows ...[]string) {
	w := tabwriter.NewWriter(b.out, 0, 0, 3, ' ', 0)
	for _, row := range rows {
		_, _ = fmt.Fprintln(w, strings.Join(row, "\t"))
	}
	_ = w.Flush()
}

// sizes returns those of the given log sizes that -largest allows, or that size alone if it allows none.
func (b *bench) sizes(requests ...int) []int {
	if allowed := slices.DeleteFunc(slices.Clone(requests), func(n int) bool { return n > b.largest }); len(allowed) > 0 {
		return allowed
	}
	return []int{b.largest}
}
