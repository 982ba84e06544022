package ingest

import (
	"context"
	"fmt"
	"time"
)

// omissionsTable keeps what loads could not read, so that every later answer can allow for it.
const omissionsTable = "omissions (source_id INTEGER, file VARCHAR, rows BIGINT, cause VARCHAR)"

const setAsideCause = "not readable as calls"

// Omission is a part of the input that is not in the store, and may hold calls.
type Omission struct {
	File string `json:"file"`
	// Rows is 0 when their number is unknown, as for an archive that ends early.
	Rows  int64  `json:"rows"`
	Cause string `json:"cause"`
}

// String reads as a clause, such as "3 rows of a.csv are left out: not readable as calls".
func (o Omission) String() string {
	switch o.Rows {
	case 0:
		return fmt.Sprintf("an unknown number of rows of %s are left out: %s", o.File, o.Cause)
	case 1:
		return fmt.Sprintf("1 row of %s is left out: %s", o.File, o.Cause)
	}
	return fmt.Sprintf("%d rows of %s are left out: %s", o.Rows, o.File, o.Cause)
}

// Omissions lists what the store's loads left out, except what is known to lie before since or after until.
// A zero time sets no bound.
func (s *Store) Omissions(ctx context.Context, since, until time.Time) (list []Omission, err error) {
	from, to := Options{Since: since, Until: until}.window()
	query := fmt.Sprintf(`SELECT file, coalesce(rows, 0), cause
		FROM (FROM omissions UNION ALL BY NAME (SELECT NULL::TIMESTAMP AS earliest, NULL::TIMESTAMP AS latest LIMIT 0))
		WHERE coalesce(latest >= '%s', true) AND coalesce(earliest <= '%s', true) ORDER BY ALL`, from.Format(time.DateTime), to.Format(time.DateTime))
	var o Omission
	err = eachRow(ctx, s.db, query, []any{&o.File, &o.Rows, &o.Cause}, func() { list = append(list, o) })
	return list, err
}
