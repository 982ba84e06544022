package bucket

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"cloud.google.com/go/auth"
	"cloud.google.com/go/auth/credentials"
)

var google = provider{
	open:        openGCS,
	parameters:  []string{"anonymous"},
	endpoint:    "STORAGE_EMULATOR_HOST",
	credentials: "GOOGLE_APPLICATION_CREDENTIALS, or gcloud auth application-default login",
	rights:      "the role Storage Object Viewer",
}

// gcsService uses the JSON API. Google's client for it brings gRPC and exporters of metrics, which are 30 MB of code.
type gcsService struct {
	transport   *transport
	objects     string            // the URL of the bucket's objects
	credentials *auth.Credentials // nil for an emulator or a public bucket
}

func openGCS(_ context.Context, bucket string, params url.Values, t *transport) (service, error) {
	anonymous, err := boolean(params, "anonymous", false)
	if err != nil {
		return nil, err
	}
	server := "https://storage.googleapis.com"
	if emulator := os.Getenv("STORAGE_EMULATOR_HOST"); emulator != "" {
		if !strings.Contains(emulator, "://") {
			emulator = "http://" + emulator
		}
		u, err := url.Parse(emulator)
		if err != nil || u.Host == "" {
			return nil, errors.New("STORAGE_EMULATOR_HOST is not an address such as localhost:4443")
		}
		server, anonymous = u.Scheme+"://"+u.Host, true
	}
	s := &gcsService{transport: t, objects: server + "/storage/v1/b/" + bucket + "/o"}
	if anonymous {
		return s, nil
	}
	s.credentials, err = credentials.DetectDefault(&credentials.DetectOptions{
		Scopes: []string{"https://www.googleapis.com/auth/devstorage.read_only"},
		Logger: slog.New(slog.DiscardHandler), DisableAsyncRefresh: true,
	})
	if err != nil {
		return nil, errors.New("found no Google credentials that work; point GOOGLE_APPLICATION_CREDENTIALS at a key file, " +
			"run gcloud auth application-default login, or add anonymous=true to the URL's parameters for a public bucket")
	}
	return s, nil
}

// gcsError is the reason that the service gave for a refusal.
type gcsError string

func (e gcsError) Error() string { return string(e) }

// send returns the body of an answer.
func (s *gcsService) send(ctx context.Context, path string, header http.Header) (io.ReadCloser, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, s.objects+path, nil)
	if err != nil {
		return nil, err
	}
	req.Header = header
	if s.credentials != nil {
		token, err := s.credentials.Token(ctx)
		if err != nil {
			return nil, err
		}
		header.Set("Authorization", "Bearer "+token.Value)
	}
	resp, err := s.transport.Do(req)
	if err != nil {
		return nil, err
	}
	if resp.StatusCode == http.StatusOK || resp.StatusCode == http.StatusPartialContent {
		return resp.Body, nil
	}
	defer resp.Body.Close()
	var refusal struct {
		Error struct{ Errors [1]struct{ Reason gcsError } }
	}
	_ = json.NewDecoder(io.LimitReader(resp.Body, 1<<16)).Decode(&refusal) // the status says enough
	return nil, refusal.Error.Errors[0].Reason
}

func (s *gcsService) decode(ctx context.Context, path string, into any) error {
	body, err := s.send(ctx, path, http.Header{})
	if err != nil {
		return err
	}
	defer body.Close()
	data, err := io.ReadAll(body)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, into)
}

type gcsObject struct {
	Key      string    `json:"name"`
	Size     int64     `json:"size,string"`
	Modified time.Time `json:"updated"`
	Version  string    `json:"generation"`
}

func (s *gcsService) list(ctx context.Context, folder, token string) (Page, error) {
	query := url.Values{"prefix": {folder}, "delimiter": {"/"}, "fields": {"nextPageToken,prefixes,items(name,size,updated,generation)"}}
	if token != "" {
		query.Set("pageToken", token)
	}
	var out struct {
		NextPageToken string
		Prefixes      []string
		Items         []gcsObject
	}
	err := s.decode(ctx, "?"+query.Encode(), &out)
	page := Page{Folders: out.Prefixes, next: out.NextPageToken}
	for _, o := range out.Items {
		page.Objects = append(page.Objects, Object(o))
	}
	return page, err
}

func (s *gcsService) stat(ctx context.Context, key string) (Object, error) {
	var o gcsObject
	err := s.decode(ctx, "/"+url.PathEscape(key), &o)
	return Object(o), err
}

func (s *gcsService) get(ctx context.Context, key string, offset int64) (io.ReadCloser, error) {
	// Without this the service would unpack an object that is stored packed, and could not send a part of it.
	header := http.Header{"Accept-Encoding": {"gzip"}}
	if offset > 0 {
		header.Set("Range", rangeFrom(offset))
	}
	return s.send(ctx, "/"+url.PathEscape(key)+"?alt=media", header)
}

func (*gcsService) code(err error) string {
	reason, _ := errors.AsType[gcsError](err)
	return string(reason)
}
