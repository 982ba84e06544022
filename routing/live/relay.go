package live

import (
	"bytes"
	"cmp"
	"io"
	"net/http"
	"sync"
)

// relay carries an answer to the caller. It buffers, so that a slow reader is not taken for a slow provider.
type relay struct {
	leave func() // tells the flight that the caller has gone

	mu      sync.Mutex
	changed sync.Cond
	buffer  bytes.Buffer
	err     error
}

func newRelay(leave func()) *relay {
	r := &relay{leave: leave}
	r.changed.L = &r.mu
	return r
}

func (r *relay) write(data []byte) { r.put(data, nil) }

// end adds the last bytes. After them a read returns err, or io.EOF if that is nil.
func (r *relay) end(data []byte, err error) { r.put(data, cmp.Or(err, io.EOF)) }

func (r *relay) put(data []byte, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.err == nil {
		r.buffer.Write(data)
		r.err = err
		r.changed.Broadcast()
	}
}

// unread returns how many bytes the caller has yet to take.
func (r *relay) unread() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.buffer.Len()
}

func (r *relay) Read(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for r.buffer.Len() == 0 && r.err == nil {
		r.changed.Wait()
	}
	if r.buffer.Len() == 0 {
		return 0, r.err
	}
	return r.buffer.Read(p)
}

func (r *relay) Close() error {
	r.end(nil, http.ErrBodyReadAfterClose)
	r.leave()
	return nil
}
