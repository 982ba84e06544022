// Package clickhouse reads a log from ClickHouse over its HTTP interface. It sends nothing but SELECT and DESCRIBE, needs
// no setting but the defaults, and writes SQL that servers from 18.16 on understand, so a read-only user on any of them will do.
package clickhouse

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/hindcast/hindcast/ingest/remote"
)

// client sends queries to one server.
type client struct {
	address        *remote.Address
	endpoint       url.URL
	settings       url.Values
	user, password string
	http           *http.Client
}

func newClient(a *remote.Address) (*client, error) {
	c := &client{address: a, settings: a.URL.Query()}
	take := func(name string) string {
		defer c.settings.Del(name)
		return c.settings.Get(name)
	}
	password, _ := a.URL.User.Password()
	c.user = cmp.Or(a.URL.User.Username(), take("user"), take("username"), os.Getenv("CLICKHOUSE_USER"), "default")
	c.password = cmp.Or(password, take("password"), os.Getenv("CLICKHOUSE_PASSWORD"))
	// These two are the ports that ClickHouse and its hosts serve TLS on.
	secure, err := strconv.ParseBool(cmp.Or(take("secure"), strconv.FormatBool(a.URL.Port() == "8443" || a.URL.Port() == "443")))
	if err != nil {
		return nil, errors.New("secure is true or false")
	}
	if a.URL.Hostname() == "" {
		return nil, errors.New("name the server, as in clickhouse://HOST:8123/DATABASE?table=NAME")
	}
	scheme, port := "http", "8123"
	if secure {
		scheme, port = "https", "8443"
	}
	c.endpoint = url.URL{Scheme: scheme, Host: net.JoinHostPort(a.URL.Hostname(), cmp.Or(a.URL.Port(), port)), Path: "/"}
	if database := strings.Trim(a.URL.Path, "/"); database != "" {
		c.settings.Set("database", database)
	}
	c.http = &http.Client{
		Transport: http.DefaultTransport.(*http.Transport).Clone(),
		// A redirect would lead to a server that the user did not name.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return c, nil
}

// rowEnd is the last cell of each row. A server that fails halfway writes its error after the rows, under a status of 200.
const rowEnd = "."

// selectRows visits the rows of SELECT terms rest. A NULL is an empty cell. visit must not keep the row.
func (c *client) selectRows(ctx context.Context, terms []string, rest string, visit func(row []string) error) error {
	query := fmt.Sprintf("SELECT %s, '%s' %s", strings.Join(terms, ", "), rowEnd, rest)
	return c.run(ctx, query, func(row []string) error {
		if len(row) != len(terms)+1 || row[len(terms)] != rowEnd {
			return errNoRow
		}
		for i, cell := range row {
			if cell == `\N` {
				row[i] = ""
			}
		}
		return visit(row[:len(terms)])
	})
}

// selectNumbers is like selectRows, for terms that are numbers.
func (c *client) selectNumbers(ctx context.Context, terms []string, rest string, visit func(row []float64)) error {
	numbers := make([]float64, len(terms))
	return c.selectRows(ctx, terms, rest, func(row []string) (err error) {
		for i := 0; err == nil && i < len(row); i++ {
			numbers[i], err = strconv.ParseFloat(cmp.Or(row[i], "NaN"), 64)
		}
		if err != nil {
			return errNoRow
		}
		visit(numbers)
		return nil
	})
}

var errNoRow = errors.New("the answer is not the rows that were asked for; is this ClickHouse's HTTP port?")

// run visits the rows of a query's answer. It gives up on a server that neither sends nor reads any for the stall time.
func (c *client) run(ctx context.Context, query string, visit func(row []string) error) error {
	ctx, watch := c.address.Watch(ctx)
	id := "hindcast-" + rand.Text()
	go c.follow(ctx, id, watch)
	return watch.End(c.exchange(ctx, id, query, watch.Reader, visit))
}

// follow counts it as hearing from the server that a query has read more rows. One that adds up a large table sends nothing until it is done.
func (c *client) follow(ctx context.Context, id string, watch *remote.Watch) {
	const looks = 4 // in one stall time
	var read string
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(c.address.Stall / looks):
		}
		query := "SELECT read_rows FROM system.processes WHERE query_id = " + quote(id)
		// A user who may not see that table is left with the stall time.
		_ = c.exchange(ctx, id+"-"+rand.Text(), query, func(r io.Reader) io.Reader { return r }, func(row []string) error {
			if row[0] != read {
				read = row[0]
				watch.Heard()
			}
			return nil
		})
	}
}

func (c *client) exchange(ctx context.Context, id, query string, watched func(io.Reader) io.Reader, visit func(row []string) error) error {
	endpoint := c.endpoint
	endpoint.RawQuery = strings.TrimSuffix("query_id="+id+"&"+c.settings.Encode(), "&")
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, endpoint.String(), strings.NewReader(query+" FORMAT CSV"))
	if err != nil {
		return err
	}
	request.SetBasicAuth(c.user, c.password)
	response, err := c.http.Do(request)
	if err != nil {
		return c.unreachable(err)
	}
	defer response.Body.Close()
	var end tail
	body := io.TeeReader(watched(response.Body), &end)
	if response.StatusCode != http.StatusOK {
		return c.refusal(response.StatusCode, end.finish(body))
	}
	rows := csv.NewReader(body)
	rows.ReuseRecord, rows.FieldsPerRecord = true, -1
	for {
		row, err := rows.Read()
		switch _, garbled := errors.AsType[*csv.ParseError](err); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil && !garbled:
			return c.brokenOff(end.finish(body), errCut)
		case err != nil:
			err = errNoRow
		default:
			err = visit(row)
		}
		if errors.Is(err, errNoRow) {
			return c.brokenOff(end.finish(body), err)
		} else if err != nil {
			return err
		}
	}
}
