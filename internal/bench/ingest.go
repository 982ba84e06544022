package main

import (
	"database/sql"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/hindcast/hindcast/ingest"
)

func init() {
	register("ingest", "hindcast ingest beside a bare DuckDB CREATE TABLE AS of the same file", benchIngest)
	register("scale", "time and memory to load and analyze a very large log", benchScale)
}

// sqlVerb makes this program a bare DuckDB, so that both sides are processes with the same library.
const sqlVerb = "run-sql"

func runSQL(statements string) error {
	db, err := sql.Open("duckdb", "")
	if err != nil {
		return err
	}
	_, err = db.Exec(statements)
	return errors.Join(err, db.Close())
}

func duckDB(format string, args ...any) (usage, error) {
	self, err := os.Executable()
	if err != nil {
		return usage{}, err
	}
	return measure(exec.Command(self, sqlVerb, fmt.Sprintf(format, args...)))
}

// savedAs returns the path of a copy of the log with another ending.
func (l syntheticLog) savedAs(ending string) (string, error) {
	path := strings.TrimSuffix(l.csv(), ".csv") + ending
	return path, once(path, func(path string) error {
		_, err := duckDB("COPY (FROM %s) TO %s", ingest.Quote(l.csv()), ingest.Quote(path))
		return err
	})
}

// fastest runs each way of making the database at path a few times in turn, and keeps the quickest run of each.
func fastest(path string, ways ...func() (usage, error)) ([]usage, error) {
	const rounds = 3
	best := make([]usage, len(ways))
	for round := range rounds {
		for i, way := range ways {
			u, err := way()
			if err = errors.Join(err, os.Remove(path)); err != nil {
				return nil, err
			}
			if round == 0 || u.wall < best[i].wall {
				best[i] = u
			}
		}
	}
	return best, nil
}

func benchIngest(b *bench) error {
	rows := [][]string{{"requests", "file", "DuckDB", "hindcast", "ratio", "CPU ratio", "memory"}}
	db := filepath.Join(b.dir, "ingest.duckdb")
	for _, n := range b.sizes(100_000, 1_000_000) {
		l, err := b.log("brownouts", n)
		if err != nil {
			return err
		}
		for _, ending := range []string{".csv", ".jsonl", ".parquet"} {
			path, err := l.savedAs(ending)
			if err != nil {
				return err
			}
			runs, err := fastest(db,
				func() (usage, error) {
					return duckDB("ATTACH %s AS db; CREATE TABLE db.log AS FROM %s", ingest.Quote(db), ingest.Quote(path))
				},
				func() (usage, error) { return b.hindcast("ingest", path, "--db", db) })
			if err != nil {
				return err
			}
			bare, ours := runs[0], runs[1]
			rows = append(rows, []string{
				count(n), ending[1:], bare.seconds(), ours.seconds(),
				ratio(ours.wall.Seconds(), bare.wall.Seconds()), ratio(ours.cpu.Seconds(), bare.cpu.Seconds()), ours.memory(),
			})
		}
	}
	b.table(rows...)
	return nil
}

// repeatSQL lays copies of a log end to end, which is quicker than generating so much traffic.
const repeatSQL = `
	CREATE TABLE log AS FROM %s;
	SET VARIABLE span = (SELECT epoch_ms(max(started_at)) - epoch_ms(min(started_at)) + 60000 FROM log);
	COPY (SELECT log.* REPLACE (operation_id || '-' || copy AS operation_id, started_at + to_milliseconds(copy * getvariable('span')) AS started_at)
		FROM range(%d) copies(copy), log) TO %s`

// benchScale takes five times the largest log of the other sections: by default, over 50 million attempts.
func benchScale(b *bench) error {
	const copies = 50
	l, err := b.log("brownouts", max(b.largest/10, 1))
	if err != nil {
		return err
	}
	path, db := filepath.Join(l.dir, "repeated.parquet"), filepath.Join(l.dir, "repeated.duckdb")
	err = once(path, func(path string) error {
		_, err := duckDB(repeatSQL, ingest.Quote(l.csv()), copies, ingest.Quote(path))
		return err
	})
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(db) }()
	rows := [][]string{{count(copies*l.requests) + " requests", "time", "memory"}}
	for _, args := range [][]string{{"ingest", path, "--db", db}, {"analyze", "--db", db, "--policy", l.logged()}} {
		u, err := b.hindcast(args...)
		if err != nil {
			return err
		}
		rows = append(rows, []string{args[0], u.seconds(), u.memory()})
	}
	b.table(rows...)
	return nil
}
