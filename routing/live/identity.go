package live

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"
)

// identify reads whose request it is and the tier that it asks for, from its headers or else the fields of its body.
func (c *chat) identify(fields map[string]gjson.Result) {
	header := func(field string) string { return c.origin.Header.Get(FieldHeader(field)) }
	c.endUser = pseudonym(cmp.Or(header("end_user"), fields["safety_identifier"].String(), fields["user"].String()))
	session := cmp.Or(header("session_id"), fields["session_id"].String(), fields["metadata"].Get("session_id").String())
	if c.session = code(session); c.session == "" { // free text, or an e-mail address
		c.session = pseudonym(session)
	}
	if tier := cmp.Or(header("service_tier"), fields["service_tier"].Str); tier != "auto" {
		c.tier = code(tier)
	}
}

var masked = regexp.MustCompile(`^masked-[0-9a-f]{16}$`)

// pseudonym gives a person the name that ingest would, so that logs from either source agree.
func pseudonym(name string) string {
	if name == "" || masked.MatchString(name) {
		return strings.Clone(name) // not to keep the request's body alive
	}
	sum := sha256.Sum256([]byte(name))
	return "masked-" + hex.EncodeToString(sum[:8])
}
