package routing

import (
	"net/url"
	"regexp"

	"github.com/hindcast/hindcast/internal/yamlfile"
)

// JSON is a free-form part of a policy, as JSON text with its keys in file order.
type JSON = yamlfile.JSON

// SchemaAdapter says how a route is asked for an answer that follows a JSON Schema.
// Whichever it is, the answer is checked against the whole schema.
type SchemaAdapter uint8

// The schema adapters.
const (
	AdaptNative     SchemaAdapter = iota // the schema as it is written
	AdaptOpenAI                          // the part that OpenAI's strict mode takes
	AdaptAnthropic                       // the part that Anthropic's structured outputs take
	AdaptJSONObject                      // JSON mode, with the schema in a system message
	AdaptPrompt                          // the system message alone
)

var adapterNames = []string{"native", "openai", "anthropic", "json_object", "prompt"}

func (a SchemaAdapter) String() string { return adapterNames[a] }

// MarshalText writes the adapter's name.
func (a SchemaAdapter) MarshalText() ([]byte, error) { return []byte(a.String()), nil }

// UnmarshalText reads the adapter's name.
func (a *SchemaAdapter) UnmarshalText(text []byte) (err error) {
	*a, err = parseName[SchemaAdapter]("schema adapter", string(text), adapterNames)
	return err
}

var (
	variableName = regexp.MustCompile(`^([A-Z_][A-Z0-9_]*)?$`)
	headerName   = regexp.MustCompile(`^[A-Za-z0-9-]*$`)
)

// endpoint checks how a route is reached. Its messages leave out the values, which may be keys pasted by mistake.
func (c *checker) endpoint(at string, r *Route) {
	if r.URL != "" {
		u, err := url.Parse(r.URL)
		c.require(err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Host != "", at+".url", "give a base URL, such as https://api.openai.com/v1")
		c.require(err != nil || u.User == nil, at+".url", "holds a user name or password; name a variable in api_key_env instead")
	}
	c.require(variableName.MatchString(r.APIKeyEnv), at+".api_key_env", "give the name of an environment variable in capitals, such as OPENAI_API_KEY, never the key itself")
	c.require(headerName.MatchString(r.IdempotencyHeader), at+".idempotency_header", "give a header's name, such as Idempotency-Key")
}
