package bucket

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hindcast/hindcast/ingest/remote"
	"github.com/hindcast/hindcast/ingest/remote/bucket/buckettest"
	"github.com/hindcast/hindcast/internal/servers"
	"github.com/hindcast/hindcast/internal/testkit"
)

type fault = func(http.ResponseWriter, buckettest.Request) bool

// readAll returns the content of the objects at the top of a bucket.
func readAll(ctx context.Context, address string) (string, error) {
	b, err := Open(ctx, testkit.Must(remote.Parse(address)))
	if err != nil {
		return "", err
	}
	defer b.Close()
	var all strings.Builder
	err = b.List(ctx, "", func(page Page) (err error) {
		for _, o := range page.Objects {
			err = cmp.Or(err, b.Copy(ctx, o.Key, &all))
		}
		return err
	})
	return all.String(), err
}

const content = "0123456789abcdef"

// onEach runs a test on each service, whose bucket holds a.csv.
func onEach(t *testing.T, test func(t *testing.T, s *buckettest.Server, address string)) {
	for _, scheme := range buckettest.Schemes {
		t.Run(scheme, func(t *testing.T) {
			s := buckettest.Start(t)
			s.Put("a.csv", content)
			test(t, s, scheme+"://bucket")
		})
	}
}

func wantContent(t *testing.T, address string) {
	t.Helper()
	if got, err := readAll(t.Context(), address); got != content || err != nil {
		t.Errorf("read %q and %v, want %q", got, err, content)
	}
}

func wantFault(t *testing.T, address string, phrases ...string) {
	t.Helper()
	_, err := readAll(t.Context(), address)
	message := fmt.Sprint(err)
	for _, phrase := range phrases {
		if !strings.Contains(message, phrase) || strings.Contains(message, "\n") || strings.Contains(message, servers.S3Secret) {
			t.Errorf("the error is %q, want one line with %q and no secret", message, phrase)
		}
	}
}

// refusing refuses so many requests for an action, or all of them if times is 0.
func refusing(action string, times int64, status int, code string) fault {
	var seen atomic.Int64
	return func(w http.ResponseWriter, r buckettest.Request) bool {
		if r.Action != action || times > 0 && seen.Add(1) > times {
			return false
		}
		r.Refuse(w, status, code)
		return true
	}
}

// sendPart sends the first bytes of the answer to a request.
func sendPart(s *buckettest.Server, w http.ResponseWriter, r buckettest.Request, bytes int) {
	whole := httptest.NewRecorder()
	s.Answer(whole, r)
	w.Header().Set("Content-Length", fmt.Sprint(whole.Body.Len()))
	w.Header().Set("ETag", whole.Header().Get("ETag"))
	w.WriteHeader(whole.Code)
	_, _ = w.Write(whole.Body.Next(bytes))
	w.(http.Flusher).Flush()
}

func TestRefusalsAreExplained(t *testing.T) {
	onEach(t, func(t *testing.T, s *buckettest.Server, address string) {
		wantFault(t, address+"s", `has no bucket "buckets"`)
		for _, c := range []struct {
			action     string
			status     int
			code, want string
		}{
			{"list", 403, "SignatureDoesNotMatch", "/: the credentials were refused (HTTP 403 SignatureDoesNotMatch); check "},
			{"list", 401, "authError", "/: the credentials were refused"},
			{"list", 403, "AccessDenied", "/: permission denied to list it (HTTP 403 AccessDenied); the credentials need "},
			{"get", 403, "AccessDenied", "/a.csv: permission denied to read it"},
			{"get", 404, "NoSuchKey", "/a.csv: it was listed, but is gone"},
			{"get", 403, "InvalidObjectState", "/a.csv: it is in cold storage"},
			{"list", 400, "", "did not answer as an object store does (HTTP 400"},
		} {
			s.Intercept(refusing(c.action, 1, c.status, c.code)) // so a second try would succeed
			wantFault(t, address, address, c.want)
		}
		s.Intercept(func(w http.ResponseWriter, _ buckettest.Request) bool {
			fmt.Fprint(w, "<html><body>Sign in</body></html>")
			return true
		})
		wantFault(t, address, "did not answer as an object store does (HTTP 200)")
	})
}

func TestPassingFaultsAreTriedAgain(t *testing.T) {
	onEach(t, func(t *testing.T, s *buckettest.Server, address string) {
		for _, f := range []fault{refusing("list", 1, 503, "SlowDown"), refusing("get", 1, 429, ""), refusing("get", 2, 500, "InternalError")} {
			s.Intercept(f)
			wantContent(t, address)
		}
	})
}

func TestTriesEnd(t *testing.T) {
	s := buckettest.Start(t)
	s.Put("a.csv", content)
	s.Intercept(refusing("get", 0, 500, "InternalError"))
	wantFault(t, "s3://bucket", "s3://bucket/a.csv: the service keeps failing to read it (HTTP 500 InternalError)")
	if tries := len(s.Asked("get")); tries != maxTries {
		t.Errorf("tried %d times, want %d", tries, maxTries)
	}
	s.Intercept(func(w http.ResponseWriter, r buckettest.Request) bool {
		w.Header().Set("Retry-After", "3600")
		return refusing("get", 0, 503, "SlowDown")(w, r)
	})
	wantFault(t, "s3://bucket", "asks for more patience than 1m0s (HTTP 503 SlowDown)", "stall_timeout")
	if tries := len(s.Asked("get")); tries != 1 {
		t.Errorf("tried %d times before Retry-After had passed", tries)
	}
	s.Close()
	wantFault(t, "azblob://bucket", "cannot reach "+s.Listener.Addr().String(), "connection refused")
}

func TestRetryAfter(t *testing.T) {
	inAnHour := time.Now().Add(time.Hour).UTC().Format(http.TimeFormat)
	for text, want := range map[string]time.Duration{"": 0, "soon": 0, "120": 2 * time.Minute, inAnHour: time.Hour} {
		x := exchange{header: http.Header{"Retry-After": {text}}}
		if got := x.retryAfter().Round(time.Minute); got != want {
			t.Errorf("Retry-After %q is %s, want %s", text, got, want)
		}
	}
}

func TestCutBodyIsTakenUp(t *testing.T) {
	onEach(t, func(t *testing.T, s *buckettest.Server, address string) {
		cut := func(w http.ResponseWriter, r buckettest.Request) bool {
			if r.Action == "get" {
				sendPart(s, w, r, 2) // which takes more tries than are allowed without gain
			}
			return r.Action == "get"
		}
		s.Intercept(cut)
		wantContent(t, address)

		var requests atomic.Int64
		s.Intercept(func(w http.ResponseWriter, r buckettest.Request) bool {
			r.Header.Del("Range")
			r.Header.Del("X-Ms-Range")
			first := requests.Add(1)%2 == 1
			if first {
				sendPart(s, w, r, 5)
			}
			return first
		})
		wantContent(t, address)

		s.Intercept(func(w http.ResponseWriter, r buckettest.Request) bool {
			if !cut(w, r) {
				return false
			}
			s.Put("a.csv", strings.ToUpper(content))
			return true
		})
		wantFault(t, address, "/a.csv: it changed while it was being read")
	})
}

func TestStallsAndInterrupts(t *testing.T) {
	onEach(t, func(t *testing.T, s *buckettest.Server, address string) {
		s.Intercept(func(w http.ResponseWriter, r buckettest.Request) bool {
			sendPart(s, w, r, 1)
			<-r.Context().Done()
			return true
		})
		wantFault(t, address+"?stall_timeout=50ms", "the server sent nothing for 50ms")

		ctx, cancel := context.WithCancel(t.Context())
		s.Intercept(func(_ http.ResponseWriter, r buckettest.Request) bool {
			cancel()
			<-r.Context().Done()
			return true
		})
		if _, err := readAll(ctx, address); !errors.Is(err, context.Canceled) {
			t.Errorf("an interrupted read gives %v", err)
		}
	})
}

func TestOneHungRequestIsMadeAgain(t *testing.T) {
	s := buckettest.Start(t)
	s.Put("a.csv", content)
	var hung atomic.Bool
	s.Intercept(func(_ http.ResponseWriter, r buckettest.Request) bool {
		hangs := r.Action == "get" && !hung.Swap(true)
		if hangs {
			<-r.Context().Done()
		}
		return hangs
	})
	wantContent(t, "gs://bucket?stall_timeout=2s")
}

func TestKeysAreTakenAsTheyAre(t *testing.T) {
	keys := []string{"a b+c&d", "100%", "%41", "what?#", `back\slash`, "line\nend", "ünï", "__0x25__", "x/../y", "/lead", "two//slashes"}
	onEach(t, func(t *testing.T, s *buckettest.Server, address string) {
		b := testkit.Must(Open(t.Context(), testkit.Must(remote.Parse(address))))
		defer b.Close()
		for _, key := range keys {
			s.Put(key, key)
			var listed []Object
			testkit.Check(t, b.List(t.Context(), key[:strings.LastIndex(key, "/")+1], func(p Page) error {
				listed = append(listed, p.Objects...)
				return nil
			}))
			var got strings.Builder
			testkit.Check(t, b.Copy(t.Context(), key, &got))
			o, found, err := b.Stat(t.Context(), key)
			if got.String() != key || !slices.ContainsFunc(listed, func(o Object) bool { return o.Key == key }) || !found || o.Size != int64(len(key)) {
				t.Errorf("%q is read as %q, listed among %v and described as %v, %v", key, &got, listed, o, err)
			}
		}
		if got := b.URL("line\nend\x1b"); got != address+"/line%0Aend%1B" {
			t.Errorf("a key is shown as %q", got)
		}
	})
}

func TestSettingsAreChecked(t *testing.T) {
	for _, c := range []struct{ address, variable, value, want string }{
		{"s3://bucket", "AWS_ACCESS_KEY_ID", "", "found no AWS credentials"},
		{"s3://bucket", "AWS_ENDPOINT_URL", "localhost:9000", "the endpoint is not a URL"},
		{"s3://bucket?profile=absent", "", "", "absent"},
		{"s3://bucket?anonymous=maybe", "", "", "anonymous=maybe is neither true nor false"},
		{"s3://bucket?regoin=x", "", "", `unknown parameter "regoin"`},
		{"s3://bucket?table=x", "", "", "a bucket has no tables"},
		{"s3://localhost:9000/bucket", "", "", "name another server in AWS_ENDPOINT_URL"},
		{"s3://key:" + servers.S3Secret + "@bucket", "", "", "credentials are not read from the URL"},
		{"gs://bucket", "STORAGE_EMULATOR_HOST", "", "found no Google credentials"},
		{"azblob://bucket?sig=" + servers.S3Secret, "", "", `unknown parameter "sig"`},
		{"azblob://bucket", "AZURE_STORAGE_ACCOUNT", "", "no storage account is named"},
		{"azblob://bucket", "AZURE_STORAGE_KEY", servers.S3Secret + "!", "AZURE_STORAGE_KEY is not in base64"},
	} {
		t.Run(c.want, func(t *testing.T) {
			s := buckettest.Start(t)
			if c.variable != "" {
				t.Setenv(c.variable, c.value)
			}
			wantFault(t, c.address, c.want)
			if asked := s.Asked("list"); len(asked) > 0 {
				t.Errorf("asked for %q", asked)
			}
		})
	}
}

// requireHeader refuses requests whose Authorization lacks a phrase.
func requireHeader(phrase string) fault {
	return func(w http.ResponseWriter, r buckettest.Request) bool {
		return !strings.Contains(r.Header.Get("Authorization"), phrase) && refusing(r.Action, 0, 401, "")(w, r)
	}
}

func TestS3FindsTheRegion(t *testing.T) {
	s := buckettest.Start(t)
	s.Put("a.csv", content)
	s.Intercept(func(w http.ResponseWriter, r buckettest.Request) bool {
		w.Header().Set("X-Amz-Bucket-Region", "eu-north-1")
		return !strings.Contains(r.Header.Get("Authorization"), "/eu-north-1/") && refusing(r.Action, 0, 301, "PermanentRedirect")(w, r)
	})
	wantContent(t, "s3://bucket")
	if got := len(s.Asked("get")); got != 1 {
		t.Errorf("one object took %d requests", got)
	}
	s.Intercept(nil)
	t.Setenv("AWS_ACCESS_KEY_ID", "")
	wantContent(t, "s3://bucket?anonymous=true")
}

func TestAzureTakesKeys(t *testing.T) {
	s := buckettest.Start(t)
	s.Put("a.csv", content)
	s.Intercept(requireHeader("SharedKey account:"))
	key := base64.StdEncoding.EncodeToString([]byte(servers.S3Secret))
	t.Setenv("AZURE_STORAGE_KEY", key)
	wantContent(t, "azblob://bucket")
	t.Setenv("AZURE_STORAGE_ACCOUNT", "")
	t.Setenv("AZURE_STORAGE_CONNECTION_STRING", "AccountName=account;AccountKey="+key+";BlobEndpoint="+s.URL+"/account")
	wantContent(t, "azblob://bucket")
	t.Setenv("AZURE_STORAGE_CONNECTION_STRING", servers.S3Secret)
	wantFault(t, "azblob://bucket", "is not a connection string")
}

func TestGoogleTakesAKeyFile(t *testing.T) {
	s := buckettest.Start(t)
	s.Put("a.csv", content)
	s.Intercept(func(w http.ResponseWriter, r buckettest.Request) bool {
		if r.URL.Path != "/token" {
			return requireHeader("Bearer granted")(w, r)
		}
		fmt.Fprint(w, `{"access_token": "granted", "expires_in": 3600}`)
		return true
	})
	key := pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(testkit.Must(rsa.GenerateKey(rand.Reader, 1024)))})
	account := testkit.Must(json.Marshal(map[string]string{"type": "service_account", "client_email": "a@example.com", "private_key": string(key), "token_uri": s.URL + "/token"}))
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", testkit.Save(t, t.TempDir(), "key.json", string(account)))
	t.Setenv("STORAGE_EMULATOR_HOST", "")
	b := testkit.Must(Open(t.Context(), testkit.Must(remote.Parse("gs://bucket"))))
	defer b.Close()
	// An emulator gets no token, so the service is moved before it is first asked.
	service := b.service.(*gcsService)
	service.objects = s.URL + testkit.Must(url.Parse(service.objects)).Path
	var got strings.Builder
	if err := b.Copy(t.Context(), "a.csv", &got); got.String() != content {
		t.Errorf("read %q and %v", &got, err)
	}
}
