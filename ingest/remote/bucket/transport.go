package bucket

import (
	"errors"
	"io"
	"net/http"
	"sync/atomic"

	"github.com/hindcast/hindcast/ingest/remote"
)

// exchange is what one request met on the wire. Faults are judged and worded from it, alike for
// every service, and never from the text of a client's error, which may quote a signed URL.
type exchange struct {
	watch  *remote.Watch
	host   string // empty if nothing was sent
	status int
	header http.Header
	err    error // of the connection
	gained bool  // some of the object came before it failed
}

type exchangeKey struct{}

// transport fills in the exchange in each request's context. It follows no redirect.
type transport struct {
	*http.Transport
	answered atomic.Bool
}

func newTransport() *transport {
	t := http.DefaultTransport.(*http.Transport).Clone()
	t.MaxIdleConnsPerHost = Parallel
	t.DisableCompression = true // offsets count the bytes that are stored
	return &transport{Transport: t}
}

// Do is the method that the clients of AWS and Azure ask for.
func (t *transport) Do(req *http.Request) (*http.Response, error) {
	x := req.Context().Value(exchangeKey{}).(*exchange)
	x.host = req.URL.Host
	resp, err := t.RoundTrip(req)
	if x.err = err; err != nil {
		return nil, err
	}
	x.watch.Heard()
	t.answered.Store(true)
	x.status, x.header, resp.Body = resp.StatusCode, resp.Header, watchedBody{resp.Body, x}
	return resp, nil
}

type watchedBody struct {
	io.ReadCloser
	exchange *exchange
}

func (b watchedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.exchange.watch.Heard()
	if err != nil && !errors.Is(err, io.EOF) {
		b.exchange.err = err
	}
	return n, err
}
