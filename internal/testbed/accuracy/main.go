// Command accuracy measures predictions against the truth of synthetic worlds.
//
// For each world it ingests the log, predicts each candidate policy, and prints
// the errors beside those of independent resampling. It fails if a target is missed.
//
//	go run ./internal/testbed/accuracy                          # every world, development seeds
//	go run ./internal/testbed/accuracy -worlds hangs -cases     # each case, with signed errors
//	go run ./internal/testbed/accuracy -held-out                # seeds that nothing was tuned on
//	go run ./internal/testbed/accuracy -quick                   # one seed, and known misses pass
//	go run ./internal/testbed/accuracy -worlds quota -write DIR # save the logs and policies instead
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/hindcast/hindcast/internal/testbed/target"
	"github.com/hindcast/hindcast/internal/testbed/world"
)

const (
	developmentSeeds = "1,2"
	heldOutSeeds     = "1001,1002,1003"

	// The quick form keeps every kind of world at its full size, on which the targets were set.
	quickSeeds        = "1"
	quickReplications = 16
)

func main() {
	if err := run(os.Args[1:], os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "accuracy:", err)
		os.Exit(1)
	}
}

func run(args []string, out io.Writer) error {
	flags := flag.NewFlagSet("accuracy", flag.ExitOnError)
	kinds := flags.String("worlds", strings.Join(world.Kinds(), ","), "kinds of world")
	seeds := flags.String("seeds", developmentSeeds, "seeds of each kind")
	heldOut := flags.Bool("held-out", false, "use the seeds that are kept for reporting: "+heldOutSeeds)
	quick := flags.Bool("quick", false, "use one development seed and fewer histories, and pass the known misses")
	requests := flags.Int("requests", 0, "requests in each world (default: the kind's own)")
	replications := flags.Int("replications", 0, "histories in each prediction (default: as simulate)")
	list := flags.Bool("cases", false, "list every case")
	dir := flags.String("write", "", "save each world's log and policies under this `folder`, and measure nothing")
	if err := flags.Parse(args); err != nil {
		return err
	}
	check, mode := "accuracy", target.Strict
	switch {
	case *heldOut && *quick:
		return errors.New("-quick has seeds of its own; leave out -held-out")
	case *heldOut:
		check, *seeds = "accuracy-held-out", heldOutSeeds
	case *quick:
		check, mode, *seeds, *replications = "accuracy-quick", target.AllowKnown, quickSeeds, quickReplications
	}
	flags.Visit(func(f *flag.Flag) {
		if slices.Contains([]string{"worlds", "seeds", "requests", "replications"}, f.Name) {
			check = "" // the known misses are figures of other cases
		}
	})
	beds, err := testBeds(*kinds, *seeds, *requests)
	if err != nil {
		return err
	}

	results := make([][]outcome, len(beds))
	tasks, ctx := errgroup.WithContext(context.Background())
	tasks.SetLimit(runtime.GOMAXPROCS(0))
	for i, bed := range beds {
		tasks.Go(func() error {
			w, err := world.New(bed.kind, bed.Options)
			if err != nil {
				return err
			}
			if *dir != "" {
				folder := filepath.Join(*dir, bed.kind+"-"+strconv.FormatUint(bed.Seed, 10))
				return errors.Join(w.Save(folder), w.SaveCandidates(folder))
			}
			results[i], err = judgeWorld(ctx, bed, w, *replications)
			return err
		})
	}
	if err := tasks.Wait(); err != nil || *dir != "" {
		return err
	}
	cases := slices.Concat(results...)
	report, failure := target.Judge(check, mode, targets(cases))
	_, err = io.WriteString(out, tables(cases, *list)+report)
	return errors.Join(failure, err)
}

// testBed names one world.
type testBed struct {
	kind string
	world.Options
}

func testBeds(kinds, seeds string, requests int) ([]testBed, error) {
	var beds []testBed
	for kind := range strings.SplitSeq(kinds, ",") {
		for text := range strings.SplitSeq(seeds, ",") {
			seed, err := strconv.ParseUint(text, 10, 64)
			if err != nil {
				return nil, fmt.Errorf("-seeds: %q is not a whole number", text)
			}
			beds = append(beds, testBed{kind, world.Options{Seed: seed, Requests: requests}})
		}
	}
	return beds, nil
}
