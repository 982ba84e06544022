// Package boltstore keeps a tool guard's records in one local file.
package boltstore

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/hindcast/hindcast/routing/live"
)

// bucket's name carries the version of the records' format.
var bucket = []byte("tool-runs-1")

// Store is a [live.ToolStore]. Each write is on disk before it returns.
type Store struct {
	db *bbolt.DB
}

// Open opens or creates the file, which only its owner can read. One process holds it at a time.
func Open(path string) (*Store, error) {
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{Timeout: time.Second})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, fmt.Errorf("%s is open in another process", path)
	} else if err != nil {
		return nil, fmt.Errorf("opening %s: %w", path, err)
	}
	err = db.Update(func(tx *bbolt.Tx) error {
		_, err := tx.CreateBucketIfNotExists(bucket)
		return err
	})
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return &Store{db}, nil
}

// Close releases the file.
func (s *Store) Close() error { return s.db.Close() }

func (s *Store) update(change func(runs *bbolt.Bucket) error) error {
	return s.db.Update(func(tx *bbolt.Tx) error { return change(tx.Bucket(bucket)) })
}

// Claim stores the record unless the key has one, which it then returns.
func (s *Store) Claim(ctx context.Context, key live.ToolKey, record live.ToolRecord) (existing *live.ToolRecord, err error) {
	err = s.update(func(runs *bbolt.Bucket) error {
		if data := runs.Get(key[:]); data != nil {
			return json.Unmarshal(data, &existing)
		}
		if err := ctx.Err(); err != nil { // the wait for the file's lock may have used up the time
			return err
		}
		return put(runs, key, record)
	})
	return existing, err
}

// Put replaces a key's record.
func (s *Store) Put(_ context.Context, key live.ToolKey, record live.ToolRecord) error {
	return s.update(func(runs *bbolt.Bucket) error { return put(runs, key, record) })
}

func put(runs *bbolt.Bucket, key live.ToolKey, record live.ToolRecord) error {
	data, err := json.Marshal(record)
	if err != nil {
		return err
	}
	return runs.Put(key[:], data)
}

// Prune forgets the finished runs that started before a time, after which they could run again.
// Pending runs stay, since nobody knows yet what they did.
func (s *Store) Prune(before time.Time) error {
	return s.update(func(runs *bbolt.Bucket) error {
		var old []live.ToolKey
		err := runs.ForEach(func(key, data []byte) error {
			var record live.ToolRecord
			err := json.Unmarshal(data, &record)
			if err == nil && record.State != live.ToolPending && record.Started.Before(before) {
				old = append(old, live.ToolKey(key))
			}
			return err
		})
		for _, key := range old {
			err = errors.Join(err, runs.Delete(key[:]))
		}
		return err
	})
}
