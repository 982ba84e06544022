// Package access holds the rules on who may call hindcast's servers: this machine's user, or anyone with the token.
package access

import (
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

// TokenVariable is the environment variable that holds the token.
const TokenVariable = "HINDCAST_TOKEN"

// minToken keeps a token from being guessed.
const minToken = 16

// IsLoopback reports whether a host name or address can only mean this machine. It looks nothing up.
func IsLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && address.IsLoopback()
}

// CheckAddress returns why a server may not listen on an address with this token, which may be empty.
// For the message, harm is what a stranger could do there, and use is how the token is given.
func CheckAddress(address, token, harm, use string) error {
	host, _, err := net.SplitHostPort(address)
	switch {
	case err != nil:
		return fmt.Errorf("%q is not an address; write host:port, such as 127.0.0.1:8470", address)
	case token == "" && !IsLoopback(host):
		return fmt.Errorf("others could reach %s and %s; set %s to a secret that %s", address, harm, TokenVariable, use)
	case token != "" && len(token) < minToken:
		return fmt.Errorf("%s is too easy to guess; use at least %d characters", TokenVariable, minToken)
	}
	return nil
}

// Bearer returns a request's bearer token, or "".
func Bearer(r *http.Request) string {
	if scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return given
	}
	return ""
}

// Matches reports whether a caller gave the token.
func Matches(given, token string) bool {
	got, want := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(token)) // hashed, so that timing hides the length too
	return subtle.ConstantTimeCompare(got[:], want[:]) == 1
}

// FromWebPage spots a site that reaches loopback through its visitor's browser, by a script or under a name of its own.
func FromWebPage(r *http.Request) bool {
	return r.Header.Get("Origin") != "" || !IsLoopback((&url.URL{Host: r.Host}).Hostname())
}
