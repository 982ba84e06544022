package live

import (
	"cmp"

	"github.com/tidwall/gjson"

	"github.com/hindcast/hindcast/internal/mask"
)

// identify reads whose request it is and the tier that it asks for, from its headers or else the fields of its body.
func (c *chat) identify(fields map[string]gjson.Result) {
	header := func(field string) string { return c.origin.Header.Get(FieldHeader(field)) }
	c.endUser = mask.Pseudonym(cmp.Or(header("end_user"), fields["safety_identifier"].String(), fields["user"].String()))
	session := cmp.Or(header("session_id"), fields["session_id"].String(), fields["metadata"].Get("session_id").String())
	if c.session = code(session); c.session == "" { // free text, an e-mail address or a key
		c.session = mask.Pseudonym(session)
	}
	if tier := cmp.Or(header("service_tier"), fields["service_tier"].Str); tier != "auto" {
		c.tier = code(tier)
	}
}
