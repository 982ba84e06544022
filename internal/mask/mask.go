// Package mask knows the shapes of keys and addresses. Ingest runs its patterns in DuckDB and the live
// log runs them in Go, so that a value gets the same pseudonym from either.
package mask

import (
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"strings"
)

// The patterns are in RE2's syntax, and each takes in the one before it.
const (
	// SureKey needs a long run of random characters, so it is safe on names such as xai-grok-4-fast-reasoning.
	SureKey = `(^|[^A-Za-z0-9])(` +
		`(sk|pk|rk|csk|gsk|xai|hf|r8|fw|tgp|pplx|nvapi|gh[pousr]|github_pat|glpat|xox[abeprs]|bedrock-api-key)[-_][\w-]*[A-Za-z0-9]{20}` +
		`|A[KS]IA[A-Z0-9]{16}|(AIza|ABSK|ya29\.)[\w-]{20}|dapi[0-9a-f]{32}|eyJ[\w-]+\.eyJ)` +
		`|://[^/:@ ]*:[^/@ ]+@|[?&](api[-_]?)?key=[\w-]{12}`
	// Key also matches short keys, and some names that are none.
	Key = SureKey + `|\b(sk|pk|gsk|xai|glpat)[-_][\w-]{12}|\b(AKIA|AIza)\w{12}|[Bb]earer [^ ]{8}`
	// Personal adds e-mail and IP addresses.
	Personal = Key + `|[Bb]earer |[\w.+-]@[\w-]+\.[A-Za-z]{2}|\b\d{1,3}(\.\d{1,3}){3}\b` +
		`|\[[0-9a-fA-F:]{3,}\]|^[0-9a-fA-F:]*::[0-9a-fA-F:]+$|^([0-9a-fA-F]{1,4}:){7}`
)

// ShortestKey is the length below which text is not searched for a key.
const ShortestKey = 15

var (
	sureKey  = regexp.MustCompile(SureKey)
	key      = regexp.MustCompile(Key)
	personal = regexp.MustCompile(Personal)
	masked   = regexp.MustCompile(`^masked-[0-9a-f]{16}$`)
)

// Pseudonym returns a name that is equal for equal text and does not show it. A pseudonym stays as it is.
func Pseudonym(text string) string {
	if text == "" || masked.MatchString(text) {
		return strings.Clone(text) // not to keep a request's body alive
	}
	sum := sha256.Sum256([]byte(text))
	return "masked-" + hex.EncodeToString(sum[:8])
}

// HasKey reports whether text may hold a key.
func HasKey(text string) bool { return len(text) >= ShortestKey && key.MatchString(text) }

// Field masks a label or grouping field that holds a key or an address.
func Field(text string) string { return maskIf(personal.MatchString(text), text) }

// ID masks an id that holds a key or an e-mail address.
func ID(text string) string {
	return maskIf(HasKey(text) || strings.Contains(text, "@") && personal.MatchString(text), text)
}

// Name masks a name that a policy is matched on, if it is surely a key.
func Name(text string) string {
	return maskIf(len(text) >= ShortestKey && sureKey.MatchString(text), text)
}

func maskIf(secret bool, text string) string {
	if secret {
		return Pseudonym(text)
	}
	return text
}
