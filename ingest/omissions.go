package ingest

import "context"

// omissionsTable keeps what loads could not read, so that every later answer can allow for it.
const omissionsTable = "omissions (source_id INTEGER, file VARCHAR, rows BIGINT, cause VARCHAR)"

const setAsideCause = "they could not be read"

// Omission is a part of the input that is not in the store, and may hold calls.
type Omission struct {
	File string `json:"file"`
	// Rows is 0 when their number is unknown, as for an archive that ends early.
	Rows  int64  `json:"rows"`
	Cause string `json:"cause"`
}

// Omissions lists what the store's loads left out.
func (s *Store) Omissions(ctx context.Context) (list []Omission, err error) {
	var o Omission
	err = eachRow(ctx, s.db, "SELECT file, coalesce(rows, 0), cause FROM omissions ORDER BY ALL",
		[]any{&o.File, &o.Rows, &o.Cause}, func() { list = append(list, o) })
	return list, err
}
