package live

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/hindcast/hindcast/internal/mask"
	"github.com/hindcast/hindcast/internal/schema"
	"github.com/hindcast/hindcast/routing"
)

const chatPath = "/chat/completions"

// maxName bounds what a caller can put in the log.
const maxName = 256

// BytesPerToken estimates tokens from text before a provider has counted them.
const BytesPerToken = 4

// chat is a caller's request, read once and shared by its attempts.
type chat struct {
	origin   *http.Request
	plan     *plan
	workload int
	body     gjson.Result
	model    string
	stream   bool
	// wantsUsage is set when a streaming caller asked for the usage chunk, which hindcast always wants.
	wantsUsage  bool
	inputTokens int           // estimated
	deadline    time.Duration // from the caller's header, or 0
	// operation is the caller's id. logID is unique to this request, which an operation may repeat.
	operation, logID string
	// These are as the log may show them.
	session, endUser, tier string
	expectation
}

func readChat(r *http.Request, p *plan, schemas *schema.Cache) (*chat, *Error) {
	text, refusal := readBody(r)
	if refusal != nil {
		return nil, refusal
	}
	c := &chat{origin: r, plan: p, body: gjson.Parse(text)}
	fields := c.body.Map()
	c.model, c.stream = strings.Clone(fields["model"].Str), fields["stream"].Bool()
	c.wantsUsage = fields["stream_options"].Get("include_usage").Bool()
	if c.model == "" || len(c.model) > maxName || !fields["messages"].IsArray() {
		return nil, badRequest(`the body needs "model", which names a workload, and a list of "messages"`)
	}
	if c.workload = p.policy.MatchWorkload(c.field); c.workload < 0 {
		return nil, p.unknownWorkload(c.model)
	}
	c.inputTokens = (textBytes(fields["messages"]) + len(fields["tools"].Raw)) / BytesPerToken
	if refusal := c.readHeaders(); refusal != nil {
		return nil, refusal
	}
	c.identify(fields)
	var err error
	if c.expectation, err = p.contracts[c.workload].expect(fields, schemas); err != nil {
		return nil, badRequest(err.Error())
	}
	return c, nil
}

func readBody(r *http.Request) (string, *Error) {
	body := cmp.Or[io.ReadCloser](r.Body, http.NoBody)
	defer discard(body)
	if r.Method != http.MethodPost || !strings.HasSuffix(r.URL.Path, chatPath) {
		return "", refuse(http.StatusNotFound, "unknown_url", "only POST /v1"+chatPath+" is routed")
	}
	tooLarge := refuse(http.StatusRequestEntityTooLarge, "request_too_large", fmt.Sprintf("the body is over %d MiB", MaxRequestBytes>>20))
	if r.ContentLength > MaxRequestBytes {
		return "", tooLarge
	}
	data, err := io.ReadAll(io.LimitReader(body, MaxRequestBytes+1))
	switch {
	case len(data) > MaxRequestBytes:
		return "", tooLarge
	case err != nil || !json.Valid(data): // this also bounds the nesting
		return "", badRequest("the body is not complete JSON")
	}
	return string(data), nil
}

// discard closes a body that was only read, so that its error changes nothing.
func discard(body io.Closer) { _ = body.Close() }

// textBytes measures the messages without their images and audio, whose size says little of their tokens.
func textBytes(messages gjson.Result) (n int) {
	for _, message := range messages.ForEach {
		for key, value := range message.ForEach {
			switch {
			case key.Str == "tool_calls":
				n += len(value.Raw)
			case key.Str == "content" && value.IsArray():
				for _, part := range value.ForEach {
					n += len(part.Get("text").Str)
				}
			case key.Str == "content":
				n += len(value.Str)
			}
		}
	}
	return n
}

// FieldHeader returns the header that gives a request's field: Hindcast-Cost-Centre for cost_centre.
func FieldHeader(field string) string {
	return http.CanonicalHeaderKey(HeaderPrefix + strings.ReplaceAll(field, "_", "-"))
}

// field returns the request's value for a field of the log.
func (c *chat) field(name string) string {
	if name == "workload" {
		return c.model
	}
	value := c.origin.Header.Get(FieldHeader(name))
	return value[:min(len(value), maxName)]
}

var printable = regexp.MustCompile(`^[ -~]*$`)

func (c *chat) readHeaders() *Error {
	ctx, header := c.origin.Context(), c.origin.Header
	c.logID = rand.Text()
	c.operation = cmp.Or(header.Get(HeaderOperation), operationID(ctx), c.logID)
	if len(c.operation) > maxName || !printable.MatchString(c.operation) {
		return badRequest(fmt.Sprintf("an operation id is at most %d printable ASCII characters", maxName))
	}
	if c.operation != c.logID {
		const suffix = 10 // 50 random bits
		c.logID = mask.ID(c.operation) + "." + c.logID[:suffix]
	}
	if text := header.Get(HeaderDeadline); text != "" {
		ms, err := strconv.ParseFloat(text, 64)
		if valid := err == nil && ms > 0; !valid {
			return badRequest(HeaderDeadline + " must be a number of milliseconds above zero")
		}
		c.deadline = max(fromMilliseconds(ms), 1)
	}
	return nil
}

// timeAllowed returns the caller's own deadline, from its header and its context, or 0.
func (c *chat) timeAllowed() time.Duration {
	at, ok := c.origin.Context().Deadline()
	if !ok {
		return c.deadline
	}
	left := max(time.Until(at), 1)
	return min(cmp.Or(c.deadline, left), left)
}

func fromMilliseconds(ms float64) time.Duration {
	return time.Duration(min(ms, milliseconds(routing.MaxDuration)) * float64(time.Millisecond))
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

// bodyFor writes the request for a route. Fields that hindcast does not know go through untouched.
func (c *chat) bodyFor(u *upstream) []byte {
	asking := c.askingFor(u.SchemaAdapter)
	var out bytes.Buffer
	out.Grow(len(c.body.Raw) + len(asking.format) + len(asking.instruction) + maxName)
	add := func(key, value string) {
		out.WriteString("," + key + ":")
		out.WriteString(value)
	}
	out.WriteString(`{"model":` + quote(u.Model))
	for key, value := range c.body.ForEach {
		// Letter case is folded because some servers do, and would take the caller's "Model".
		switch name := strings.ToLower(key.Str); {
		case name == "model", name == "stream_options" && c.stream, name == "response_format" && asking != (ask{}):
		case name == "messages" && asking.instruction != "" && value.Get("0").Exists():
			add(key.Raw, "["+asking.instruction+","+value.Raw[1:])
		default:
			add(key.Raw, value.Raw)
		}
	}
	if asking.format != "" {
		add(`"response_format"`, asking.format)
	}
	if c.stream && !u.countsUnasked {
		add(`"stream_options"`, `{"include_usage":true}`)
	}
	out.WriteByte('}')
	return out.Bytes()
}

func quote(text string) string {
	quoted, _ := json.Marshal(text) // a string always encodes
	return string(quoted)
}
