// Package pipenet carries HTTP in memory, so that tests can run it on the clock of testing/synctest.
package pipenet

import (
	"context"
	"net"
	"net/http"
	"sync"
	"testing"
)

// Listener accepts the connections of its own transports.
type Listener struct {
	arriving chan net.Conn
	closed   chan struct{}
	close    func()
}

// Listen returns a new listener.
func Listen() *Listener {
	l := &Listener{arriving: make(chan net.Conn), closed: make(chan struct{})}
	l.close = sync.OnceFunc(func() { close(l.closed) })
	return l
}

// Serve runs a handler until the test ends, and returns a transport that reaches it under any host name.
func Serve(t testing.TB, handler http.Handler) *http.Transport {
	l, server := Listen(), &http.Server{Handler: handler}
	go func() { _ = server.Serve(l) }()
	t.Cleanup(func() { _ = server.Close() })
	return l.Transport()
}

// Transport returns a transport whose every connection leads to l.
func (l *Listener) Transport() *http.Transport {
	return &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
		near, far := net.Pipe()
		select {
		case l.arriving <- far:
			return near, nil
		case <-l.closed:
			return nil, net.ErrClosed
		}
	}}
}

// Accept waits for a connection.
func (l *Listener) Accept() (net.Conn, error) {
	select {
	case c := <-l.arriving:
		return c, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

// Close refuses further connections.
func (l *Listener) Close() error {
	l.close()
	return nil
}

// Addr returns a placeholder.
func (*Listener) Addr() net.Addr { return &net.UnixAddr{Name: "pipe", Net: "pipe"} }
