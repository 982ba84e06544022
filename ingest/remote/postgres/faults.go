package postgres

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"syscall"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/hindcast/hindcast/ingest/remote"
)

// configFault leaves out the URL that the driver quotes, in which it may miss a password.
func configFault(err error) error {
	if bad, ok := errors.AsType[*pgconn.ParseConfigError](err); ok {
		bad.ConnString = ""
	}
	return fmt.Errorf("%s; check the URL's parameters and the PG… variables", strings.TrimPrefix(err.Error(), "cannot parse ``: "))
}

// connectFault says in one line why there is no connection. The driver has a line for each address and each way that it tried.
func connectFault(config *pgconn.Config, err error) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	_, place := pgconn.NetworkAddress(config.Host, config.Port)
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return refused(config, refusal)
	}
	if stall, ok := errors.AsType[remote.StallError](err); ok {
		return fmt.Errorf("no answer from %s, so check the host, the port and any firewall: %w", place, stall)
	}
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return fmt.Errorf("the host %q was not found; check its name", config.Host)
	}
	if bad, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("the certificate of %s is not trusted (%w); name its authority's file with sslrootcert=FILE", place, bad.Err)
	}
	if errors.Is(err, syscall.ECONNREFUSED) {
		return fmt.Errorf("nothing listens at %s; check the host and port, and that the server is running", place)
	}
	cause := err.Error()
	cause = cause[strings.LastIndex(cause, "\n")+1:]
	if _, last, ok := strings.Cut(cause, "): "); ok {
		cause = last
	}
	return fmt.Errorf("cannot connect to %s (%s); check that Postgres listens there, and the URL's sslmode", place, strings.TrimSpace(cause))
}

func refused(config *pgconn.Config, refusal *pgconn.PgError) error {
	const ways = "in PGPASSWORD, in ~/.pgpass or in the URL"
	switch {
	case refusal.Code == "28P01" && config.Password == "":
		return fmt.Errorf("the server wants a password for the user %q; put it %s", config.User, ways)
	case refusal.Code == "28P01":
		return fmt.Errorf("the server refused the password of the user %q; check the name, and the password %s", config.User, ways)
	case refusal.Code == "3D000":
		return fmt.Errorf("%s; name the database after the host, as in postgres://HOST/DATABASE", refusal.Message)
	case refusal.Code == "42704":
		return fmt.Errorf("%s; take it out of the URL", refusal.Message)
	case strings.HasPrefix(refusal.Code, "53") || strings.HasPrefix(refusal.Code, "57"):
		return fmt.Errorf("the server takes no connection now (%s); try again later", refusal.Message)
	}
	return fmt.Errorf("the server refused the user %q (%s); check the URL, or ask its administrator", config.User, refusal.Message)
}

// catalogFault is for the queries that read no cell, whose errors can be shown.
func catalogFault(err error) error {
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		return fmt.Errorf("the server did not list its tables (%s); it must be Postgres 11 or later", failure.Message)
	}
	return lost(err)
}

// lost words the end of a connection, and leaves other errors as they are.
func lost(err error) error {
	_, network := errors.AsType[*net.OpError](err)
	if network || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, pgconn.ErrConnClosed) {
		return errors.New("the connection was lost before all rows had come; check that the server is running, and try again")
	}
	return err
}

const (
	shutDown = "the server ended the connection, as it does when it shuts down; try again once it is running"
	encoding = "it holds text that is not valid in the database's encoding; read a view without that column or row"
)

// causes words the failures of a query by their SQLSTATE.
var causes = map[string]string{
	"22021": encoding,
	"22P05": encoding,
	"25006": "reading it would write, and the transaction is read-only; read a view that only selects",
	"25P03": "the server's idle_in_transaction_session_timeout ended the connection; raise it for this user",
	"25P04": "the server's transaction_timeout ended the connection; raise it for this user, or read less with --since",
	"40001": "the standby ended the query to keep up with its primary; turn on its hot_standby_feedback, or read less with --since",
	"55000": "it is not ready to be read; if it is a materialized view, refresh it",
	"55P03": "another session has it locked; try again later",
	"57014": "the server cancelled the query; raise statement_timeout for this user, or read less with --since",
	"57P01": shutDown,
	"57P02": shutDown,
}

// rowsFault words the failure of a query that reads cells. The server's own message may quote one, so it is shown only if it is about the query's text.
func (t *table) rowsFault(q remote.Query, err error) error {
	failure, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		return lost(err)
	}
	cause := causes[failure.Code]
	switch {
	case failure.Code == "42501":
		return t.denied(q)
	case cause != "":
	case failure.Position > 0:
		cause = failure.Message
	default:
		cause = "the query failed with SQLSTATE " + failure.Code + "; the message may quote a cell, so see it in the server's log"
	}
	return fmt.Errorf("cannot read %s: %s", t.relation, cause)
}

// denied says what the user must be granted.
func (t *table) denied(q remote.Query) error {
	var closed []string
	for _, c := range t.columns {
		if !c.readable && (c.name == q.Start || slices.ContainsFunc(q.Picks, func(p remote.Pick) bool { return p.Column == c.name })) {
			closed = append(closed, identifier(c.name))
		}
	}
	user := identifier(t.user)
	if len(closed) > 0 && slices.ContainsFunc(t.columns, func(c column) bool { return c.readable }) {
		return fmt.Errorf("the user %s may not read some columns of %s; read a view without them, or have its owner run: GRANT SELECT (%s) ON %s TO %[1]s",
			user, t.relation, strings.Join(closed, ", "), t.relation.sql())
	}
	return fmt.Errorf("the user %s may not read %s; have its owner run: GRANT USAGE ON SCHEMA %s TO %[1]s; GRANT SELECT ON %[4]s TO %[1]s",
		user, t.relation, identifier(t.relation.schema), t.relation.sql())
}
