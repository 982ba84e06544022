package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"
)

// Watch ends an exchange with a server that has gone silent.
type Watch struct {
	ctx    context.Context
	cancel context.CancelCauseFunc
	timer  *time.Timer
	limit  time.Duration
}

// StallError is the error of an exchange in which the server sent nothing for so long.
type StallError time.Duration

func (e StallError) Error() string {
	return fmt.Sprintf("the server sent nothing for %s; if it is only slow, add stall_timeout=10m to the URL's parameters", time.Duration(e))
}

// Watch returns a context that ends once the address's stall time passes without a call of [Watch.Heard]. Call [Watch.End] when done.
func (a *Address) Watch(ctx context.Context) (context.Context, *Watch) {
	w := &Watch{limit: a.Stall}
	w.ctx, w.cancel = context.WithCancelCause(ctx)
	w.timer = time.AfterFunc(a.Stall, func() { w.cancel(StallError(a.Stall)) })
	return w.ctx, w
}

// Heard notes that the server sent something.
func (w *Watch) Heard() { w.timer.Reset(w.limit) }

// End stops watching. It returns the exchange's error, or a [StallError] if that is why it failed.
func (w *Watch) End(err error) error {
	w.timer.Stop()
	w.cancel(nil)
	if stall, ok := errors.AsType[StallError](context.Cause(w.ctx)); ok && err != nil {
		return stall
	}
	return err
}

// Reader returns r, each read of which counts as hearing from the server.
func (w *Watch) Reader(r io.Reader) io.Reader { return watchedReader{r, w} }

type watchedReader struct {
	io.Reader
	watch *Watch
}

func (r watchedReader) Read(p []byte) (int, error) {
	defer r.watch.Heard()
	return r.Reader.Read(p)
}
