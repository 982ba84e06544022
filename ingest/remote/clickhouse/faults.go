package clickhouse

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// ClickHouse's codes for the errors that have a way out.
const (
	unknownTable    = 60
	unknownDatabase = 81
	illegalFinal    = 181
	memoryLimit     = 241
	accessDenied    = 497
)

var (
	loginCodes   = []int{192, 193, 194, 195, 516}
	settingCodes = []int{115, 164, 452}
	limitCodes   = []int{158, 159, 191, 307, 396}
)

var errCut = errors.New("the server went away before it had sent everything; try again")

// serverError is an exception of the server's.
type serverError struct {
	code int
	text string
}

func (e serverError) Error() string { return e.text }

func hasCode(err error, code int) bool {
	e, ok := errors.AsType[serverError](err)
	return ok && e.code == code
}

var (
	exception = regexp.MustCompile(`Code: (\d+)[.,] (?:e\.displayText\(\) = )?DB::\w*Exception: ((?s).*)`)
	// What follows these may quote a cell, or the query.
	quoting   = regexp.MustCompile(`(?s)(\B'|["\n]|: [Ww]hile |, e\.what| \(version| In scope ).*`)
	relayed   = regexp.MustCompile(`^Received from \S+( \S+)?\. DB::\w*Exception: `)
	errorName = regexp.MustCompile(`\(([A-Z_]{4,})\)`)
)

// exceptionIn returns the exception that an answer ends with, in words that hold no data and give the way out.
func (c *client) exceptionIn(answer string) (e serverError, ok bool) {
	m := exception.FindStringSubmatch(answer)
	if m == nil {
		return e, false
	}
	e.code, _ = strconv.Atoi(m[1]) // only digits
	said := strings.TrimRight(quoting.ReplaceAllString(relayed.ReplaceAllString(m[2], ""), ""), " :.")
	if name := errorName.FindString(m[2]); !strings.Contains(said, name) {
		said += " " + name
	}
	switch e.text = fmt.Sprintf("the server says: %.300s (code %d)", said, e.code); {
	case slices.Contains(loginCodes, e.code):
		e.text = c.wrongLogin()
	case e.code == unknownDatabase:
		e.text += "; name the database as the URL's path"
	case e.code == accessDenied:
		e.text += fmt.Sprintf("; grant %q SELECT on the table", c.user)
	case e.code == memoryLimit:
		e.text += "; allow the user's queries 2 GiB, or set max_bytes_before_external_group_by"
	case slices.Contains(limitCodes, e.code):
		e.text += fmt.Sprintf("; raise that limit for %q, or narrow the time with --since and --until", c.user)
	case slices.Contains(settingCodes, e.code):
		e.text += "; the URL's parameters other than table, secure, max_rows and stall_timeout are sent as settings"
	}
	return e, true
}

func (c *client) wrongLogin() string {
	return fmt.Sprintf("the server refused the user %q or its password; give them in the URL, or in CLICKHOUSE_USER and CLICKHOUSE_PASSWORD", c.user)
}

func (c *client) refusal(status int, answer string) error {
	if e, ok := c.exceptionIn(answer); ok {
		return e
	}
	switch {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return errors.New(c.wrongLogin())
	case strings.Contains(answer, "clickhouse-client"):
		return errors.New("this is the port of ClickHouse's native protocol; name its HTTP port, usually 8123, or 8443 with TLS")
	}
	return fmt.Errorf("the server answered %d %s; is this ClickHouse's HTTP port?", status, http.StatusText(status))
}

// brokenOff returns the reason that the server gave for ending an answer early, or else the one given.
func (c *client) brokenOff(answer string, otherwise error) error {
	if e, ok := c.exceptionIn(answer); ok {
		return fmt.Errorf("the answer broke off: %w", e)
	}
	return otherwise
}

// unreachable leaves out the request's URL, which holds the user's settings.
func (c *client) unreachable(err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the server closed the connection without an answer; try again, or add secure=true to the URL if it speaks TLS")
	}
	return fmt.Errorf("cannot reach the server over %s: %.200w; check the host, and that the port is its HTTP port", strings.ToUpper(c.endpoint.Scheme), err)
}

// tail keeps the end of an answer, where an exception would be.
type tail []byte

const tailBytes = 32 << 10

func (t *tail) Write(p []byte) (int, error) {
	if len(*t) > 2*tailBytes {
		*t = append((*t)[:0], (*t)[len(*t)-tailBytes:]...)
	}
	*t = append(*t, p...)
	return len(p), nil
}

// finish reads a little further in the answer, which writes to t, and returns what t then holds.
func (t *tail) finish(answer io.Reader) string {
	_, _ = io.CopyN(io.Discard, answer, tailBytes/2) // it has failed already
	return string(*t)
}
