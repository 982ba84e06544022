package main

import "path/filepath"

func init() { register("commands", "each command from a CSV file to its answer", benchCommands) }

// commandLines are the commands as a user would type them, by the label of their row.
func commandLines(l syntheticLog) [][]string {
	log, current, candidate := l.csv(), l.logged(), l.candidate("all-round")
	return [][]string{
		{"analyze", "analyze", log, "--policy", current},
		{"simulate", "simulate", log, "--policy", candidate, "--baseline", current},
		{"simulate --scenario", "simulate", log, "--policy", candidate, "--baseline", current, "--scenario", "main:outage:20m"},
		{"budget", "budget", log, "--policy", current},
		{"spend", "spend", log, "--policy", current},
		{"compare", "compare", log, "--baseline", current, "--candidate", candidate},
		{"backtest", "backtest", log, "--policy", current},
		{"recommend", "recommend", log, "--policy", current, "--max-cost", "+10%", "--out", filepath.Join(l.dir, "tuned")},
	}
}

func benchCommands(b *bench) error {
	rows := [][]string{{"requests"}}
	for _, n := range b.sizes(100_000, 1_000_000) {
		l, err := b.log("brownouts", n)
		if err != nil {
			return err
		}
		rows[0] = append(rows[0], count(n), "CPU", "memory")
		for i, line := range commandLines(l) {
			u, err := b.hindcast(line[1:]...)
			if err != nil {
				return err
			}
			if i+1 == len(rows) {
				rows = append(rows, []string{line[0]})
			}
			rows[i+1] = append(rows[i+1], u.seconds(), usage{wall: u.cpu}.seconds(), u.memory())
		}
	}
	b.table(rows...)
	return nil
}
