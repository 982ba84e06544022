package ingest

import (
	"context"
	"database/sql/driver"
	"fmt"
)

// User says whom a request served. Request is the key that [Store.EachRequest] gives it, and Hash stands for its end_user.
type User struct{ Request, Hash uint64 }

// Users returns those of the census's requests that name one, in order of key, up to lastKey.
func (s *Store) Users(ctx context.Context, c *Census, lastKey uint64) (users []User, err error) {
	query := fmt.Sprintf("SELECT request_key, hash(end_user) FROM log WHERE end_user IS NOT NULL AND %s AND request_key <= %d::UBIGINT ORDER BY 1, 2", c.where, lastKey)
	err = s.eachRawRow(ctx, query, func(row []driver.Value) error {
		if key := row[0].(uint64); len(users) == 0 || users[len(users)-1].Request != key {
			users = append(users, User{key, row[1].(uint64)})
		}
		return nil
	})
	return users, err
}
