// Package buckettest is one bucket on loopback, which answers as S3, Google Cloud Storage and Azure Blob Storage do.
package buckettest

import (
	"encoding/json"
	"fmt"
	"hash/crc32"
	"html"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hindcast/hindcast/internal/servers"
	"github.com/hindcast/hindcast/internal/testkit"
)

// Name is the bucket's.
const Name = "bucket"

// Schemes are those of the three services.
var Schemes = []string{"s3", "gs", "azblob"}

// pageSize is small, so that most listings take several pages.
const pageSize = 7

// Request is one for a folder's list, an object's facts or its content.
type Request struct {
	*http.Request
	Scheme string
	Action string // "list", "stat" or "get"
	Key    string
}

// Refuse answers with an error, as the request's service writes one.
func (r Request) Refuse(w http.ResponseWriter, status int, code string) {
	w.Header().Set("X-Ms-Error-Code", code)
	w.WriteHeader(status)
	// A service may quote the request, and so a secret.
	if r.Scheme == "gs" {
		fmt.Fprintf(w, `{"error": {"errors": [{"reason": %q}], "message": %q}}`, code, servers.S3Secret)
	} else {
		fmt.Fprintf(w, "<Error><Code>%s</Code><Message>%s</Message></Error>", code, servers.S3Secret)
	}
}

type object struct {
	content  string
	modified time.Time
}

func (o object) version() string { return fmt.Sprint(crc32.ChecksumIEEE([]byte(o.content))) }

// Server holds the bucket.
type Server struct {
	*httptest.Server

	mu      sync.Mutex
	objects map[string]object
	asked   map[string][]string
	fault   func(http.ResponseWriter, Request) bool
}

// Start serves an empty bucket until the test ends, and points every client at it alone.
func Start(t *testing.T) *Server {
	s := &Server{objects: map[string]object{}, asked: map[string][]string{}}
	s.Server = httptest.NewServer(http.HandlerFunc(s.serve))
	t.Cleanup(s.Close)
	Confine(t, s.Listener.Addr().String())
	return s
}

// Confine sets [servers.CloudEnv] for the test.
func Confine(t *testing.T, address string) {
	for name, value := range servers.CloudEnv(address) {
		t.Setenv(name, value)
	}
}

// Put writes an object now.
func (s *Server) Put(key, content string) { s.PutAt(key, content, time.Now()) }

// PutAt writes an object at the given time.
func (s *Server) PutAt(key, content string, modified time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.objects[key] = object{content, modified}
}

// PutFolder writes the files in dir under a prefix, with their own times.
func (s *Server) PutFolder(t *testing.T, prefix, dir string) {
	files := os.DirFS(dir)
	testkit.Check(t, fs.WalkDir(files, ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			s.PutAt(prefix+path, string(testkit.Must(fs.ReadFile(files, path))), testkit.Must(entry.Info()).ModTime())
		}
		return err
	}))
}

// Intercept shows each request to fault, which reports whether it has answered it.
func (s *Server) Intercept(fault func(http.ResponseWriter, Request) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fault = fault
}

// Asked returns the sorted keys of the requests for an action since it was last called, with each folder once.
func (s *Server) Asked(action string) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	keys := slices.Sorted(slices.Values(s.asked[action]))
	if delete(s.asked, action); action == "list" {
		return slices.Compact(keys)
	}
	return keys
}

func parse(req *http.Request) (r Request, bucket string) {
	r = Request{Request: req, Scheme: "s3", Action: "get"}
	path := req.URL.Path[1:]
	if rest, ok := strings.CutPrefix(path, "storage/v1/b/"); ok {
		r.Scheme, path = "gs", strings.Replace(rest, "/o", "", 1)
	} else if rest, ok := strings.CutPrefix(path, "account/"); ok {
		r.Scheme, path = "azblob", rest
	}
	bucket, r.Key, _ = strings.Cut(path, "/")
	if query := req.URL.Query(); r.Key == "" {
		r.Action, r.Key = "list", query.Get("prefix")
	} else if req.Method == http.MethodHead || r.Scheme == "gs" && !query.Has("alt") {
		r.Action = "stat"
	}
	return r, bucket
}

func (s *Server) serve(w http.ResponseWriter, req *http.Request) {
	r, bucket := parse(req)
	s.mu.Lock()
	s.asked[r.Action] = append(s.asked[r.Action], r.Key)
	fault := s.fault
	s.mu.Unlock()
	switch {
	case fault != nil && fault(w, r):
	case bucket != Name:
		r.Refuse(w, http.StatusNotFound, "NoSuchBucket")
	default:
		s.Answer(w, r)
	}
}

// Answer answers as the service would.
func (s *Server) Answer(w http.ResponseWriter, r Request) {
	s.mu.Lock()
	o, found := s.objects[r.Key]
	s.mu.Unlock()
	switch {
	case r.Action == "list":
		s.list(w, r)
	case !found:
		r.Refuse(w, http.StatusNotFound, "NoSuchKey")
	case r.Action == "stat" && r.Scheme == "gs":
		_ = json.NewEncoder(w).Encode(o.inGCS(r.Key))
	default:
		if part := r.Header.Get("X-Ms-Range"); part != "" {
			r.Header.Set("Range", part)
		}
		w.Header().Set("ETag", `"`+o.version()+`"`)
		http.ServeContent(w, r.Request, "", o.modified, strings.NewReader(o.content))
	}
}

func (o object) inGCS(key string) map[string]any {
	return map[string]any{"name": key, "size": fmt.Sprint(len(o.content)), "updated": o.modified, "generation": o.version()}
}

// page returns the next names in a folder, and the token for those after them.
func (s *Server) page(folder, after string) (names []string, next string) {
	for _, key := range slices.Sorted(maps.Keys(s.objects)) {
		rest, ok := strings.CutPrefix(key, folder)
		if name := folder + strings.SplitAfter(rest, "/")[0]; ok && name > after {
			if len(names) == pageSize {
				return names, url.QueryEscape(after)
			}
			names, after = append(names, name), name
		}
	}
	return names, ""
}

func (s *Server) list(w http.ResponseWriter, r Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	query := r.URL.Query()
	names, next := s.page(r.Key, testkit.Must(url.QueryUnescape(query.Get("continuation-token")+query.Get("pageToken")+query.Get("marker"))))
	var amazon, azure strings.Builder
	var items, prefixes []any
	for _, name := range names {
		encoded := html.EscapeString(url.PathEscape(name))
		if name != r.Key && strings.HasSuffix(name, "/") {
			prefixes = append(prefixes, name)
			fmt.Fprintf(&amazon, "<CommonPrefixes><Prefix>%s</Prefix></CommonPrefixes>", url.QueryEscape(name))
			fmt.Fprintf(&azure, `<BlobPrefix><Name Encoded="true">%s</Name></BlobPrefix>`, strings.ReplaceAll(encoded, "+", "%2B"))
			continue
		}
		o := s.objects[name]
		items = append(items, o.inGCS(name))
		fmt.Fprintf(&amazon, "<Contents><Key>%s</Key><Size>%d</Size><LastModified>%s</LastModified><ETag>%s</ETag></Contents>",
			url.QueryEscape(name), len(o.content), o.modified.UTC().Format(time.RFC3339), o.version())
		fmt.Fprintf(&azure, `<Blob><Name Encoded="true">%s</Name><Properties><Content-Length>%d</Content-Length><Last-Modified>%s</Last-Modified><Etag>%s</Etag></Properties></Blob>`,
			strings.ReplaceAll(encoded, "+", "%2B"), len(o.content), o.modified.UTC().Format(http.TimeFormat), o.version())
	}
	switch r.Scheme {
	case "s3":
		fmt.Fprintf(w, "<ListBucketResult><EncodingType>url</EncodingType><IsTruncated>%t</IsTruncated><NextContinuationToken>%s</NextContinuationToken>%s</ListBucketResult>",
			next != "", next, &amazon)
	case "azblob":
		fmt.Fprintf(w, "<EnumerationResults><Blobs>%s</Blobs><NextMarker>%s</NextMarker></EnumerationResults>", &azure, next)
	default:
		_ = json.NewEncoder(w).Encode(map[string]any{"items": items, "prefixes": prefixes, "nextPageToken": next})
	}
}
