package bucket

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/hindcast/hindcast/ingest/remote"
)

// action is what a request was for.
type action string

const (
	listing action = "list"
	reading action = "read"
)

// ErrDenied is in the error of a request that the credentials have no right to.
var ErrDenied = errors.New("permission denied")

// plainError is an error whose text is fit to be shown.
type plainError struct{ error }

func (e plainError) Unwrap() error { return e.error }

// The services' codes for credentials that are wrong, rather than short of a right, and for objects in cold storage.
var (
	wrongKey = strings.Fields(`InvalidAccessKeyId SignatureDoesNotMatch ExpiredToken InvalidToken TokenRefreshRequired
		AuthenticationFailed InvalidAuthenticationInfo`)
	archived  = []string{"InvalidObjectState", "BlobArchived"}
	plainCode = regexp.MustCompile(`^[A-Za-z.]{1,64}$`)
)

// explain gives the cause of a request's failure and the way out.
func (b *Bucket) explain(doing action, x *exchange, err error) error {
	_, stalled := errors.AsType[remote.StallError](err)
	_, plain := errors.AsType[plainError](err)
	code, answer := b.service.code(err), fmt.Sprintf("HTTP %d", x.status)
	if plainCode.MatchString(code) {
		answer += " " + code
	}
	switch {
	case stalled || plain:
		return err
	case x.host == "":
		return fmt.Errorf("the credentials are missing, were refused or could not be renewed; check %s", b.credentials)
	case x.err != nil && b.transport.answered.Load():
		return fmt.Errorf("lost the connection to %s (%w); run the command again when the server is back", x.host, rootCause(x.err))
	case x.err != nil:
		return fmt.Errorf("cannot reach %s (%w); check the network and %s", x.host, rootCause(x.err), b.endpoint)
	case x.status == http.StatusUnauthorized || slices.Contains(wrongKey, code):
		return fmt.Errorf("the credentials were refused (%s); check %s", answer, b.credentials)
	case code == "RequestTimeTooSkewed":
		return fmt.Errorf("the request was refused (%s); set this machine's clock", answer)
	case slices.Contains(archived, code):
		return fmt.Errorf("it is in cold storage (%s); restore it, or leave it out with --since or a longer prefix", answer)
	case x.status == http.StatusForbidden:
		return fmt.Errorf("%w to %s it (%s); the credentials need %s", ErrDenied, doing, answer, b.rights)
	case x.status == http.StatusNotFound && doing == listing:
		return fmt.Errorf("%s has no bucket %q (%s); check the name and %s", x.host, b.address.URL.Host, answer, b.endpoint)
	case x.status == http.StatusNotFound:
		return fmt.Errorf("it was listed, but is gone (%s); run the command again", answer)
	case x.throttled():
		return fmt.Errorf("the service asks for more patience than %s (%s); try later, or add stall_timeout=10m to the URL's parameters", b.address.Stall, answer)
	case x.mayPass():
		return fmt.Errorf("the service keeps failing to %s it (%s); try later", doing, answer)
	}
	return fmt.Errorf("%s did not answer as an object store does (%s); check the URL and %s", x.host, answer, b.endpoint)
}

// rootCause leaves out the addresses that a connection's error repeats.
func rootCause(err error) error {
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return op.Err
	}
	return err
}
