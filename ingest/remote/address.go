// Package remote is what the sources that a URL names have in common. Its subfolders hold the only code in
// ingest that uses the network. Each copies rows or objects as they are, and package ingest reads the copies as it does files.
package remote

import (
	"cmp"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"
)

// DefaultStall is how long a server may send nothing, unless the URL's stall_timeout says otherwise.
const DefaultStall = time.Minute

// Address is a URL that names a log. Print it only through [Address.String].
type Address struct {
	// URL lacks the parameters that the other fields hold. Its scheme is in lower case.
	URL   *url.URL
	Table string
	Stall time.Duration

	shown string
}

var (
	scheme = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+]+://`)
	// The password runs to the last @, so that one with an unescaped / or # is still found whole.
	userPassword = regexp.MustCompile(`(?s)[A-Za-z0-9]:/+[^:/]*(:(.+))@`)
	secretValue  = regexp.MustCompile(`(?i)[?& ]([\w-]*(?:password|passwd|pwd|secret|token|signature|credential|access_?key|account_?key)[\w-]*|sig|key)=([^&]*)`)
)

// IsURL reports whether an argument is a URL, and not a path.
func IsURL(arg string) bool { return scheme.MatchString(arg) }

// Parse reads a URL. Its errors never hold a password.
func Parse(arg string) (*Address, error) {
	a := &Address{shown: Redact(arg), Stall: DefaultStall}
	u, err := url.Parse(arg)
	// With an unescaped / ? or # in it, a password would be taken for the host's port and the path.
	if err != nil || u.User == nil && strings.Contains(u.Host, ":") && userPassword.MatchString(arg) || u.Fragment != "" {
		return nil, fmt.Errorf("%s is not a valid URL; in a password or a name, write characters such as @ / ? # and %% as %%40 %%2F %%3F %%23 and %%25", a)
	}
	query, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		return nil, fmt.Errorf("%s: what follows the ? is not a list of NAME=VALUE joined by &; write %% and ; in a value as %%25 and %%3B", a)
	}
	if text := query.Get("stall_timeout"); query.Has("stall_timeout") {
		if a.Stall, err = time.ParseDuration(text); err != nil || a.Stall <= 0 {
			return nil, fmt.Errorf("%s: stall_timeout %q is not a duration such as 90s or 10m", a, text)
		}
	}
	a.Table = query.Get("table")
	query.Del("table")
	query.Del("stall_timeout")
	u.RawQuery = strings.ReplaceAll(query.Encode(), "+", "%20")
	a.URL = u
	return a, nil
}

// String returns the URL as it was typed, without any password.
func (a *Address) String() string { return a.shown }

// Place is equal for the URLs of one table or folder, whoever reads it and with whatever settings.
func (a *Address) Place() string { return a.URL.Host + a.URL.Path + "?" + a.Table }

// Redact returns an argument without the passwords and keys of a URL in it. What is left still works, if they are in the environment.
func Redact(arg string) string {
	if !IsURL(arg) {
		return arg
	}
	for m := secretValue.FindStringIndex(arg); m != nil; m = secretValue.FindStringIndex(arg) {
		if m[1] < len(arg) { // the next parameter takes its place
			m[0], m[1] = m[0]+1, m[1]+1
		}
		arg = arg[:m[0]] + arg[m[1]:]
	}
	if m := userPassword.FindStringSubmatchIndex(arg); m != nil {
		arg = arg[:m[2]] + arg[m[3]:]
	}
	return arg
}

// Hide takes out of a message the passwords and keys in a command's arguments, also where a URL is mistyped or in the wrong place.
func Hide(message string, args []string) string {
	args = slices.SortedFunc(slices.Values(args), func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	for _, arg := range args {
		// A message may have a part of the argument, or have it as a cleaned path, so each secret is sought with what marks it as one.
		if m := userPassword.FindStringSubmatch(secretValue.ReplaceAllString(arg, "")); m != nil {
			message = strings.ReplaceAll(message, m[1]+"@", "@")
		}
		for _, m := range secretValue.FindAllStringSubmatch(arg, -1) {
			message = strings.ReplaceAll(message, m[0][1:], m[1]+"=")
		}
	}
	return message
}
