package ingest

import "slices"

// Inputs lists the files that were read since the store was opened, with folders and globs expanded.
func (s *Store) Inputs() []string { return slices.Clone(s.inputs) }
