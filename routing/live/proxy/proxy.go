// Package proxy serves a [live.Transport] over HTTP, for applications in any language.
package proxy

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/hindcast/hindcast/internal/access"
	"github.com/hindcast/hindcast/routing"
	"github.com/hindcast/hindcast/routing/live"
)

// MaxInFlight is how many requests are served at once. More are refused with 503.
const MaxInFlight = 10_000

// clientPatience is how long a client may take to send its body, or to take one write.
const clientPatience = time.Minute

type handler struct {
	transport *live.Transport
	token     string
	inFlight  atomic.Int32
	metrics   *metrics
}

// Handler answers chat completions, GET /v1/models, GET /metrics and GET /healthz. With a token, callers
// must give it as their API key. Without one, the handler must be served on loopback only.
func Handler(transport *live.Transport, token string) http.Handler {
	h := &handler{transport: transport, token: token}
	h.metrics = newMetrics(transport, func() float64 { return float64(h.inFlight.Load()) })
	return h
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// A scrape is not a request in flight, and is wanted most when the proxy is full.
	scrape := r.Method == http.MethodGet && r.URL.Path == "/metrics"
	if !scrape {
		defer h.inFlight.Add(-1)
	}
	switch {
	case !scrape && h.inFlight.Add(1) > MaxInFlight:
		h.refuse(w, http.StatusServiceUnavailable, routing.Overload, fmt.Sprintf("over %d requests are in flight", MaxInFlight))
	case r.URL.Path == "/healthz":
		w.WriteHeader(http.StatusOK)
	case h.token != "" && !access.Matches(access.Bearer(r), h.token):
		w.Header().Set("WWW-Authenticate", "Bearer")
		h.refuse(w, http.StatusUnauthorized, routing.Auth, "give the proxy's token as the API key")
	case h.token == "" && access.FromWebPage(r):
		h.refuse(w, http.StatusForbidden, routing.Auth, "without a token the proxy answers only programs that call it as localhost; set "+TokenVariable)
	case scrape:
		h.metrics.ServeHTTP(w, r)
	case r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, "/models"):
		h.listWorkloads(w)
	default:
		h.forward(w, r)
	}
}

func (h *handler) refuse(w http.ResponseWriter, status int, class routing.Class, message string) {
	h.metrics.countRefusal(status)
	fail(w, status, class, message)
}

func (h *handler) listWorkloads(w http.ResponseWriter) {
	var models []map[string]any
	for _, name := range h.transport.Workloads() {
		models = append(models, map[string]any{"id": name, "object": "model", "created": 0, "owned_by": "hindcast"})
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(map[string]any{"object": "list", "data": models}) // it fails only if the client has left
}

func (h *handler) forward(w http.ResponseWriter, r *http.Request) {
	out := client{w, http.NewResponseController(w)}
	// net/http lifts this deadline once the body is read. A writer without deadlines does without.
	_ = out.SetReadDeadline(time.Now().Add(clientPatience))
	response, err := h.transport.RoundTrip(r)
	if err != nil {
		fail(w, http.StatusServiceUnavailable, routing.Cancelled, "the proxy is shutting down")
		return
	}
	defer func() { _ = response.Body.Close() }()
	if response.Header.Get(live.HeaderAttempts) == "" { // it never reached the engine
		h.metrics.countRefusal(response.StatusCode)
	}
	maps.Copy(w.Header(), response.Header)
	if response.ContentLength >= 0 {
		w.Header().Set("Content-Length", strconv.FormatInt(response.ContentLength, 10))
	}
	w.WriteHeader(response.StatusCode)
	if _, err = io.CopyBuffer(out, response.Body, make([]byte, 4<<10)); err == nil {
		return
	}
	// SDKs raise the error event. Breaking the connection tells a client that would ignore it.
	if failure, ok := errors.AsType[*live.Error](err); ok {
		_, _ = fmt.Fprintf(out, "data: %s\n\n", failure.JSON())
	}
	panic(http.ErrAbortHandler)
}

// client sends each write at once.
type client struct {
	w io.Writer
	*http.ResponseController
}

func (c client) Write(data []byte) (int, error) {
	_ = c.SetWriteDeadline(time.Now().Add(clientPatience))
	n, err := c.w.Write(data)
	if err == nil {
		err = c.Flush()
	}
	return n, err
}

func fail(w http.ResponseWriter, status int, class routing.Class, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write((&live.Error{Class: class, Code: class.String(), Message: message}).JSON()) // it fails only if the client has left
}
