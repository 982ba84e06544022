package gateway

// Note is something to know about one setting of a gateway's config.
type Note struct {
	Kind NoteKind
	File string
	Line int
	// Key is the setting's dotted path in the file.
	Key  string
	Text string
}

// NoteKind says whether a note is about the model or about the config.
type NoteKind string

// The kinds of note.
const (
	NotModelled    NoteKind = "not-modelled"            // it affects routing, and the policy leaves it out
	Ignored        NoteKind = "ignored-setting"         // the gateway does nothing with it
	Invalid        NoteKind = "invalid-setting"         // the gateway does not start with it, or fails its calls
	Doubtful       NoteKind = "doubtful-setting"        // the same in one version, and perhaps not in the user's
	SelfFallback   NoteKind = "self-fallback"           // a group is its own fallback
	Stacked        NoteKind = "stacked-retries"         // a layer below the gateway retries too
	Loop           NoteKind = "fallback-loop"           // the fallback lists lead back to a group that was tried
	Unreachable    NoteKind = "unreachable-step"        // a listed fallback is never got to
	BareAlias      NoteKind = "alias-without-fallbacks" // an alias does not get its group's fallbacks
	VersionsDiffer NoteKind = "versions-differ"         // another version of the gateway reads it otherwise
	NeverCools     NoteKind = "breaker-never-trips"     // the gateway does not count the failures of a deployment that is down
	UnknownValue   NoteKind = "unknown-value"           // its value is kept outside the file
)
