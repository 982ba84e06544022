// Package bucket lists and reads the objects of S3, Google Cloud Storage and Azure Blob Storage.
//
// It asks each service for three things, through the maker's own client or credentials. A layer over all
// three, such as gocloud.dev, would link three times as much code, and cannot read keys that it did not write, such as those with a % in Azure.
package bucket

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hindcast/hindcast/ingest/remote"
)

// Parallel is how many requests a caller should have under way at once. As many connections are kept alive.
const Parallel = 32

// Object is an entry of a bucket.
type Object struct {
	Key      string
	Size     int64
	Modified time.Time
	Version  string // changes with the content
}

// Page is a part of what lies directly in a folder. The names of folders end in a slash.
type Page struct {
	Objects []Object
	Folders []string
	next    string
}

// service makes single requests, through a [transport] and without retries.
type service interface {
	list(ctx context.Context, folder, token string) (Page, error)
	stat(ctx context.Context, key string) (Object, error)
	get(ctx context.Context, key string, offset int64) (io.ReadCloser, error)
	// code is the service's name for one of its errors, or empty.
	code(err error) string
}

// provider is how a service is reached, and what a user can do about its faults.
type provider struct {
	open       func(ctx context.Context, bucket string, params url.Values, t *transport) (service, error)
	parameters []string
	// endpoint and credentials name the settings, and rights what reading takes.
	endpoint, credentials, rights string
}

var providers = map[string]provider{"s3": amazon, "gs": google, "azblob": azure}

// Bucket is an open bucket. Its errors are one line that starts with a URL, and hold no secret.
type Bucket struct {
	provider
	service   service
	address   *remote.Address
	transport *transport
}

var bucketName = regexp.MustCompile(`^[\w$][\w.-]*$`)

// Open finds the credentials for the bucket that an address names.
func Open(ctx context.Context, a *remote.Address) (*Bucket, error) {
	b := &Bucket{provider: providers[a.URL.Scheme], address: a, transport: newTransport()}
	err := b.checkAddress()
	if err == nil {
		watched, watch := a.Watch(ctx)
		b.service, err = b.open(watched, a.URL.Host, a.URL.Query(), b.transport)
		_ = watch.End(nil) // credentials that do not come are reported as such
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", a, cmp.Or(ctx.Err(), err))
	}
	return b, nil
}

func (b *Bucket) checkAddress() error {
	u := b.address.URL
	switch {
	case u.User != nil:
		return fmt.Errorf("credentials are not read from the URL; use %s", b.credentials)
	case !bucketName.MatchString(u.Host):
		return fmt.Errorf("%q is not a bucket's name; write %s://BUCKET/PREFIX, and name another server in %s", u.Host, u.Scheme, b.endpoint)
	case b.address.Table != "":
		return errors.New("a bucket has no tables; leave out table=")
	}
	params := u.Query()
	for _, name := range slices.Sorted(maps.Keys(params)) {
		if !slices.Contains(b.parameters, name) {
			return fmt.Errorf("unknown parameter %q; %s:// takes %s and stall_timeout, and a ? in a key is written %%3F", name, u.Scheme, strings.Join(b.parameters, ", "))
		}
	}
	return nil
}

// boolean reads a parameter that is true or false.
func boolean(params url.Values, name string, otherwise bool) (bool, error) {
	if !params.Has(name) {
		return otherwise, nil
	}
	value, err := strconv.ParseBool(params.Get(name))
	if err != nil {
		return false, fmt.Errorf("%s=%s is neither true nor false", name, params.Get(name))
	}
	return value, nil
}

// Close drops the connections.
func (b *Bucket) Close() { b.transport.CloseIdleConnections() }

var control = regexp.MustCompile(`\p{Cc}`)

// URL names an object or a folder, in a form that is safe to print.
func (b *Bucket) URL(key string) string {
	return b.address.URL.Scheme + "://" + b.address.URL.Host + "/" + control.ReplaceAllStringFunc(key, url.PathEscape)
}

// List passes to use what lies directly in a folder, which is empty or ends in a slash.
func (b *Bucket) List(ctx context.Context, folder string, use func(Page) error) error {
	for token := ""; ; {
		var page Page
		err := b.retry(ctx, listing, folder, func(ctx context.Context, x *exchange) (err error) {
			if page, err = b.service.list(ctx, folder, token); err == nil && token != "" && page.next == token {
				return errors.New("the same page again")
			}
			return err
		})
		if err != nil {
			return err
		}
		// Consoles mark a folder with an empty object of its name.
		page.Objects = slices.DeleteFunc(page.Objects, func(o Object) bool { return !below(folder, o.Key) || strings.HasSuffix(o.Key, "/") })
		page.Folders = slices.DeleteFunc(page.Folders, func(name string) bool { return !below(folder, name) })
		if err := use(page); err != nil || page.next == "" {
			return err
		}
		token = page.next
	}
}

func below(folder, key string) bool { return key != folder && strings.HasPrefix(key, folder) }

// Stat describes an object, if there is one.
func (b *Bucket) Stat(ctx context.Context, key string) (o Object, found bool, err error) {
	err = b.retry(ctx, reading, key, func(ctx context.Context, x *exchange) (err error) {
		if o, err = b.service.stat(ctx, key); x.status == http.StatusNotFound {
			return nil
		}
		found = err == nil
		return err
	})
	return o, found, err
}

// Copy writes an object as it is stored. A body that is cut is taken up where it ended.
func (b *Bucket) Copy(ctx context.Context, key string, w io.Writer) error {
	var offset int64
	var version string
	return b.retry(ctx, reading, key, func(ctx context.Context, x *exchange) error {
		body, err := b.service.get(ctx, key, offset)
		if err != nil {
			return err
		}
		defer body.Close()
		switch tag := x.header.Get("ETag"); {
		case offset == 0:
			version = tag
		case tag != version:
			return plainError{errors.New("it changed while it was being read; run the command again")}
		case x.status != http.StatusPartialContent:
			if _, err := io.CopyN(io.Discard, body, offset); err != nil {
				return err
			}
		}
		n, err := io.Copy(w, body)
		offset, x.gained = offset+n, n > 0
		if err != nil && x.err == nil {
			return plainError{err} // of the writer
		}
		return err
	})
}

// rangeFrom is the Range header for the rest of an object, or empty for all of it.
func rangeFrom(offset int64) string {
	if offset == 0 {
		return ""
	}
	return fmt.Sprintf("bytes=%d-", offset)
}

func valueOf[T any](p *T) (value T) {
	if p != nil {
		value = *p
	}
	return value
}
