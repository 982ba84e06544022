package proxy

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/hindcast/hindcast/internal/access"
	"github.com/hindcast/hindcast/routing"
)

// TokenVariable is the environment variable that holds the proxy's bearer token.
const TokenVariable = access.TokenVariable

// DrainTime is how long running requests get to end at shutdown: just under the 30 s that Kubernetes allows.
const DrainTime = 25 * time.Second

// CheckAddress returns why the proxy may not listen on an address with this token, which may be empty.
func CheckAddress(address, token string) error {
	return access.CheckAddress(address, token, "spend the routes' keys", "callers give as their API key")
}

// Serve answers on the listener until ctx ends. It then takes no new requests, and gives running ones [DrainTime].
func Serve(ctx context.Context, listener net.Listener, handler http.Handler) error {
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return errors.Join(err, server.Close())
	case <-ctx.Done():
	}
	draining, cancel := context.WithTimeout(context.WithoutCancel(ctx), DrainTime)
	defer cancel()
	if server.Shutdown(draining) != nil {
		return server.Close()
	}
	return nil
}

// Warnings lists the routes whose keys would cross a network unencrypted.
func Warnings(policy *routing.Policy) (warnings []string) {
	for _, r := range policy.Routes {
		if u, err := url.Parse(r.URL); err == nil && u.Scheme == "http" && r.APIKeyEnv != "" && !access.IsLoopback(u.Hostname()) {
			warnings = append(warnings, fmt.Sprintf("route %q sends its key and prompts unencrypted; use an https url", r.Name))
		}
	}
	return warnings
}
