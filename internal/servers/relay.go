package servers

import (
	"bytes"
	"io"
	"net"
	"sync"
)

// Relay stands between clients and a server. It records what the server sends, and can break it off.
type Relay struct {
	// Address is the host and port that clients use in place of the server's.
	Address string

	listener net.Listener
	mu       sync.Mutex
	sent     []byte
	fault    *fault
}

// fault is what happens once the server has sent so many more bytes, on all connections together.
type fault struct {
	left    int
	cut     bool
	reached chan struct{}
	once    sync.Once
}

// NewRelay starts a relay to the server at an address.
func NewRelay(server string) (*Relay, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	r := &Relay{Address: listener.Addr().String(), listener: listener}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go r.serve(client, server)
		}
	}()
	return r, nil
}

// Close refuses new connections. Open ones last until either side ends them.
func (r *Relay) Close() error { return r.listener.Close() }

// Sent returns the bytes that passed from the server since the last [Relay.Reset].
func (r *Relay) Sent() []byte {
	r.mu.Lock()
	defer r.mu.Unlock()
	return bytes.Clone(r.sent)
}

// Reset forgets what was sent, and lets everything pass again.
func (r *Relay) Reset() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.sent, r.fault = nil, nil
}

// CutAfter lets n more of the server's bytes pass, and from then on closes any connection on which it sends.
// The channel is closed when that first happens.
func (r *Relay) CutAfter(n int) <-chan struct{} { return r.plan(n, true) }

// StallAfter is like [Relay.CutAfter], but the connections stay open and silent.
func (r *Relay) StallAfter(n int) <-chan struct{} { return r.plan(n, false) }

func (r *Relay) plan(n int, cut bool) <-chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.fault = &fault{left: n, cut: cut, reached: make(chan struct{})}
	return r.fault.reached
}

func (r *Relay) serve(client net.Conn, address string) {
	defer client.Close()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer server.Close()
	left := make(chan struct{})
	go func() {
		_, _ = io.Copy(server, client)
		_ = server.Close()
		close(left)
	}()
	for buffer := make([]byte, 32<<10); ; {
		n, readErr := server.Read(buffer)
		passed, f := r.admit(buffer[:n])
		_, writeErr := client.Write(passed)
		if f != nil {
			f.once.Do(func() { close(f.reached) })
			if !f.cut {
				<-left
			}
		}
		if f != nil || readErr != nil || writeErr != nil {
			return
		}
	}
}

// admit records and returns the part of p that may pass, with the fault that holds back the rest.
func (r *Relay) admit(p []byte) (passed []byte, met *fault) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if f := r.fault; f != nil {
		if len(p) > f.left {
			p, met = p[:f.left], f
		}
		f.left -= len(p)
	}
	r.sent = append(r.sent, p...)
	return p, met
}
