package proxy

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/hindcast/hindcast/routing"
)

// TokenVariable is the environment variable that holds the proxy's bearer token.
const TokenVariable = "HINDCAST_TOKEN"

// minToken keeps a token from being guessed.
const minToken = 16

// DrainTime is how long running requests get to end at shutdown: just under the 30 s that Kubernetes allows.
const DrainTime = 25 * time.Second

// IsLoopback reports whether a host name or address can only mean this machine. It looks nothing up.
func IsLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && address.IsLoopback()
}

// CheckAddress returns why the proxy may not listen on an address with this token, which may be empty.
func CheckAddress(address, token string) error {
	host, _, err := net.SplitHostPort(address)
	switch {
	case err != nil:
		return fmt.Errorf("%q is not an address; write host:port, such as 127.0.0.1:8470", address)
	case token == "" && !IsLoopback(host):
		return fmt.Errorf("others could reach %s and spend the routes' keys; set %s to a secret that callers give as their API key", address, TokenVariable)
	case token != "" && len(token) < minToken:
		return fmt.Errorf("%s is too easy to guess; use at least %d characters", TokenVariable, minToken)
	}
	return nil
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
		if u, err := url.Parse(r.URL); err == nil && u.Scheme == "http" && r.APIKeyEnv != "" && !IsLoopback(u.Hostname()) {
			warnings = append(warnings, fmt.Sprintf("route %q sends its key and prompts unencrypted; use an https url", r.Name))
		}
	}
	return warnings
}
