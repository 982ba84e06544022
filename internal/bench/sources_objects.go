package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/hindcast/hindcast/ingest/remote/bucket"
	"github.com/hindcast/hindcast/internal/servers"
)

func init() { registerSource("objects", benchObjects, "rclone") }

func benchObjects(b *bench) (err error) {
	objects := b.sizes(20_000)[0]
	served := filepath.Join(b.dir, fmt.Sprint("objects-", objects))
	err = once(served, func(dir string) error {
		return servers.WritePayloads(filepath.Join(dir, "logs"), objects, time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC), 7*24*time.Hour)
	})
	if err == nil {
		_, err = b.hindcast("--version") // this builds it
	}
	if err != nil {
		return err
	}
	s3, err := servers.StartS3(served)
	if err != nil {
		return err
	}
	copied, db := filepath.Join(b.dir, "objects-copied"), filepath.Join(b.dir, "objects.duckdb")
	defer func() { err = errors.Join(err, s3.Stop(), os.RemoveAll(copied)) }()
	run := func(program string, args ...string) (usage, error) {
		c := exec.Command(program, args...)
		c.Env = os.Environ()
		for name, value := range servers.CloudEnv(s3.Address) {
			c.Env = append(c.Env, name+"="+value)
		}
		return measure(c)
	}
	runs, err := fastest(db,
		func() (usage, error) {
			if err := os.RemoveAll(copied); err != nil {
				return usage{}, err
			}
			// These flags give rclone as many requests at once, and spare it all but one for each object.
			download, err := run("rclone", "copy", ":s3:logs", copied, "--config", os.DevNull, "--s3-provider", "Rclone",
				"--s3-endpoint", "http://"+s3.Address, "--s3-access-key-id", servers.S3Key, "--s3-secret-access-key", servers.S3Secret,
				"--transfers", fmt.Sprint(bucket.Parallel), "--s3-no-head-object", "--use-server-modtime", "--ignore-checksum", "--inplace")
			if err != nil {
				return download, err
			}
			load, err := run(b.binary, "ingest", copied, "--db", db)
			load.wall += download.wall
			return load, err
		},
		func() (usage, error) { return run(b.binary, "ingest", "s3://logs", "--db", db) })
	if err != nil {
		return err
	}
	theirs, ours := runs[0], runs[1]
	b.table([]string{"objects in S3", "rclone copy, then hindcast", "hindcast", "ratio", "memory"},
		[]string{count(objects) + " LiteLLM calls", theirs.seconds(), ours.seconds(), ratio(ours.wall.Seconds(), theirs.wall.Seconds()), ours.memory()})
	return nil
}
