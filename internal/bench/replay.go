package main

import (
	"fmt"
	"runtime"
	"strconv"

	"github.com/hindcast/hindcast/sim/experiment"
)

func init() { register("replay", "simulate with breakers on, beside SimPy", benchReplay) }

// replayResult is one log's measurements.
type replayResult struct {
	requests int
	whole    usage
	// Requests replayed each second by added replications. twoCores is 0 on a machine with one.
	oneCore, twoCores float64
	peer              notebookRun
}

func benchReplay(b *bench) error {
	compared := b.hasNotebook()
	var results []replayResult
	for _, n := range b.sizes(10_000, 1_000_000, 10_000_000) {
		l, err := b.log("outages", n)
		if err != nil {
			return err
		}
		r, err := b.replay(l)
		if err == nil && compared {
			r.peer, err = b.notebook(l, l.candidate("breaker"))
		}
		if err != nil {
			return err
		}
		results = append(results, r)
	}

	var rows [][]string
	row := func(shown bool, label string, cell func(i int, r replayResult) string) {
		if shown {
			cells := []string{label}
			for i, r := range results {
				cells = append(cells, cell(i, r))
			}
			rows = append(rows, cells)
		}
	}
	row(true, "requests", func(_ int, r replayResult) string { return count(r.requests) })
	row(true, "requests/s, one core", func(_ int, r replayResult) string { return count(int(r.oneCore)) })
	row(compared, "requests/s, SimPy", func(_ int, r replayResult) string { return count(int(r.peer.PerSecond)) })
	row(compared, "  ratio (target 150x)", func(_ int, r replayResult) string { return ratio(r.oneCore, r.peer.PerSecond) })
	row(runtime.NumCPU() > 1, "two cores over one", func(_ int, r replayResult) string { return ratio(r.twoCores, r.oneCore) })
	row(true, "whole simulate, from CSV", func(_ int, r replayResult) string { return r.whole.seconds() })
	row(true, "  replays in it", func(_ int, r replayResult) string { return strconv.Itoa(experiment.Full.Histories(r.requests)) })
	row(true, "  time per request, over the last size's", func(i int, r replayResult) string {
		if i == 0 {
			return "-"
		}
		last := results[i-1]
		return ratio(r.whole.wall.Seconds()/float64(r.requests), last.whole.wall.Seconds()/float64(last.requests))
	})
	row(true, "  peak memory", func(_ int, r replayResult) string { return r.whole.memory() })
	row(compared, "whole SimPy run, one replay", func(_ int, r replayResult) string { return r.peer.seconds() })
	row(compared, "  peak memory", func(_ int, r replayResult) string { return r.peer.memory() })
	b.table(rows...)
	return nil
}

func (b *bench) replay(l syntheticLog) (r replayResult, err error) {
	r.requests = l.requests
	if r.whole, err = b.hindcast("simulate", l.csv(), "--policy", l.candidate("breaker"), "--format", "json"); err != nil {
		return r, err
	}
	if r.oneCore, err = b.addedRate(l, 1); err == nil && runtime.NumCPU() > 1 {
		r.twoCores, err = b.addedRate(l, 2)
	}
	return r, err
}

// addedRate times simulate with few and with many replications. The difference leaves out reading and fitting.
func (b *bench) addedRate(l syntheticLog, cores int) (perSecond float64, err error) {
	// Enough added work to stand clear of the noise in reading the log.
	const few, work, least = 8, 100_000_000, 48
	added := min(max(work/l.requests, least), experiment.MaxReplications-few)
	store, err := b.store(l)
	if err != nil {
		return 0, err
	}
	var runs [2]usage
	for i, replications := range []int{few, few + added} {
		runs[i], err = b.hindcastOn(cores, "simulate", "--db", store, "--policy", l.candidate("breaker"), "--replications", strconv.Itoa(replications), "--format", "json")
		if err != nil {
			return 0, err
		}
	}
	extra := runs[1].wall - runs[0].wall
	if extra <= 0 {
		return 0, fmt.Errorf("%d more replications took no more time; the machine is too busy to measure on", added)
	}
	return float64(added*l.requests) / extra.Seconds(), nil
}
