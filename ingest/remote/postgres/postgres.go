// Package postgres reads a log from a table or view in Postgres.
package postgres

import (
	"context"
	"errors"
	"net"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/hindcast/hindcast/ingest/remote"
)

// beginSQL gives every query one snapshot. The settings end with the transaction, so a pooler passes none on to
// its next client, and any that an old server lacks is left out. UTC0 needs no file of zones,
// and compiling a query takes longer than it saves.
const beginSQL = `BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY;
	SELECT set_config(name, wanted, true) FROM pg_settings JOIN (VALUES
		('client_encoding', 'UTF8'), ('TimeZone', 'UTC0'), ('DateStyle', 'ISO'), ('IntervalStyle', 'iso_8601'), ('extra_float_digits', '3'),
		('synchronize_seqscans', 'off'), ('jit', 'off'), ('client_min_messages', 'notice')) AS settings (name, wanted) USING (name)`

// table is a [remote.Table] within one transaction. It uses only the simple protocol, which every pooler passes.
type table struct {
	address *remote.Address
	conn    *pgconn.PgConn
	user    string
	// version is the server's, such as 160002.
	version int
	// watch is that of the exchange under way. The driver may read from another goroutine.
	watch atomic.Pointer[remote.Watch]

	relation relation
	columns  []column
}

// Open is a [remote.Opener].
func Open(ctx context.Context, a *remote.Address, usual []string) (remote.Table, error) {
	t := &table{address: a}
	if err := t.connect(ctx); err != nil {
		return nil, err
	}
	if err := t.find(ctx, usual); err != nil {
		return nil, errors.Join(err, t.Close())
	}
	return t, nil
}

func (t *table) connect(ctx context.Context) error {
	config, err := pgconn.ParseConfig(t.address.URL.String())
	if err != nil {
		return configFault(err)
	}
	t.user = config.User
	config.RuntimeParams["client_encoding"] = "UTF8"
	if config.RuntimeParams["application_name"] == "" {
		config.RuntimeParams["application_name"] = "hindcast"
	}
	dial := config.DialFunc
	config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return watchedConn{conn, &t.watch}, nil
	}
	return connectFault(config, t.exchange(ctx, func(ctx context.Context) (err error) {
		t.conn, err = pgconn.ConnectConfig(ctx, config)
		return err
	}))
}

// watchedConn counts any bytes as hearing from the server, so that a long row on a slow line is no stall.
type watchedConn struct {
	net.Conn
	watch *atomic.Pointer[remote.Watch]
}

func (c watchedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.watch.Load().Heard()
	return n, err
}

// exchange talks to the server, until that is done or the server goes silent.
func (t *table) exchange(ctx context.Context, talk func(context.Context) error) error {
	ctx, watch := t.address.Watch(ctx)
	t.watch.Store(watch)
	return watch.End(talk(ctx))
}

// ask runs statements, and returns the last one's rows as text, with NULL as "".
func (t *table) ask(ctx context.Context, statements string) (rows [][]string, err error) {
	err = t.exchange(ctx, func(ctx context.Context) error {
		results, err := t.conn.Exec(ctx, statements).ReadAll()
		if err != nil {
			return err
		}
		for _, cells := range results[len(results)-1].Rows {
			row := make([]string, len(cells))
			for i, cell := range cells {
				row[i] = string(cell)
			}
			rows = append(rows, row)
		}
		return nil
	})
	return rows, err
}

func (t *table) Name() string { return t.relation.String() }

// Close has no error to give: nothing was written, and all that was read is whole.
func (t *table) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	_ = t.conn.Exec(ctx, "ROLLBACK").Close() // or a pooler would drop its own connection
	_ = t.conn.Close(ctx)
	// After Ctrl-C the driver asks the server to cancel the query, which would otherwise run on.
	select {
	case <-t.conn.CleanupDone():
	case <-ctx.Done():
	}
	return nil
}

func identifier(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// In an E string a backslash means the same under any setting. No text in Postgres has a NUL, and one would end the query.
var literalEscapes = strings.NewReplacer(`\`, `\\`, `'`, `''`, "\x00", " ")

func literal(text string) string { return "E'" + literalEscapes.Replace(text) + "'" }
