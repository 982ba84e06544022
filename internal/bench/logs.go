package main

import (
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"

	"github.com/hindcast/hindcast/internal/testbed/world"
)

// benchSeed is a world that the accuracy test bed uses neither for tuning nor for reporting.
const benchSeed = 500

// syntheticLog is a folder with a world's log and policies.
type syntheticLog struct {
	dir      string
	requests int
}

// csv is the log, and logged the policy that wrote it.
func (l syntheticLog) csv() string    { return filepath.Join(l.dir, world.LogFile) }
func (l syntheticLog) logged() string { return filepath.Join(l.dir, world.PolicyFile) }

// candidate is one of [world.World.Candidates], such as "breaker" or "all-round".
func (l syntheticLog) candidate(name string) string { return filepath.Join(l.dir, name+".yaml") }

// log returns a log of one of the [world.Kinds], writing it on first use. Another
// process writes it, because a child's peak memory starts from its parent's.
func (b *bench) log(kind string, requests int) (syntheticLog, error) {
	l := syntheticLog{filepath.Join(b.dir, fmt.Sprintf("%s-%d", kind, requests)), requests}
	return l, once(l.dir, func(path string) error {
		self, err := os.Executable()
		if err == nil {
			_, err = measure(exec.Command(self, generateVerb, kind, strconv.Itoa(requests), path))
		}
		return err
	})
}

const generateVerb = "generate-log"

func generate(args []string) error {
	if len(args) != 3 {
		return errors.New(generateVerb + " takes KIND REQUESTS FOLDER")
	}
	requests, err := strconv.Atoi(args[1])
	if err != nil {
		return err
	}
	w, err := world.New(args[0], world.Options{Seed: benchSeed, Requests: requests})
	if err != nil {
		return err
	}
	return errors.Join(w.Save(args[2]), w.SaveCandidates(args[2]))
}

// store returns the path of a store that holds the log.
func (b *bench) store(l syntheticLog) (string, error) {
	path := filepath.Join(l.dir, "store.duckdb")
	return path, once(path, func(path string) error {
		_, err := b.hindcast("ingest", l.csv(), "--db", path)
		return err
	})
}

// gzipped returns the path of a compressed copy of the log.
func (l syntheticLog) gzipped() (string, error) {
	path := l.csv() + ".gz"
	return path, once(path, func(path string) error {
		in, err := os.Open(l.csv())
		if err != nil {
			return err
		}
		defer func() { _ = in.Close() }()
		out, err := os.Create(path)
		if err != nil {
			return err
		}
		zip, _ := gzip.NewWriterLevel(out, gzip.BestSpeed) // the level is valid
		_, err = io.Copy(zip, in)
		return errors.Join(err, zip.Close(), out.Close())
	})
}

// once makes a file or folder unless it is there. An interrupted run leaves nothing under its name.
func once(path string, write func(path string) error) error {
	if _, err := os.Stat(path); err == nil {
		return nil
	}
	partial := filepath.Join(filepath.Dir(path), "partial-"+filepath.Base(path))
	if err := os.RemoveAll(partial); err != nil {
		return err
	}
	if err := write(partial); err != nil {
		return err
	}
	return os.Rename(partial, path)
}
