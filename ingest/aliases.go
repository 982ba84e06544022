package ingest

import (
	"fmt"
	"slices"
	"strings"
)

// apartNames are Anthropic's and Bedrock's names for the cache, which they count apart from the input. Gateways keep the names and may add it in.
var apartNames = map[string][]string{
	"cached_input_tokens": {"cache_read_input_tokens", "cache_read_input_token_count", "cache_read_tokens"},
	"cache_write_tokens":  {"cache_creation_input_tokens", "cache_write_input_tokens", "cache_write_input_token_count", "cache_creation_tokens"},
}

// cacheNames are the other names that providers and gateways give to the cache's fields.
var cacheNames = map[string][]string{
	"cached_input_tokens": strings.Fields(`cached_tokens cached_prompt_tokens input_cached_tokens prompt_cached_tokens tokens_cached cached_read_tokens
		prompt_cache_hit_tokens cached_content_token_count prompt_tokens_details.cached_tokens input_tokens_details.cached_tokens`),
	"cache_write_tokens":    {"cached_write_tokens"},
	"cache_write_1h_tokens": {"ephemeral_1h_input_tokens", "cache_creation.ephemeral_1h_input_tokens"},
}

// lateCacheKeys are those that JSON is searched for past its head.
var lateCacheKeys = []string{"cached_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"}

// present returns those of the names that t has.
func (t *table) present(names ...[]string) []string {
	return slices.DeleteFunc(slices.Concat(names...), func(name string) bool { return !t.has(name) })
}

// implied returns SQL for a field that the table holds in other columns than one of its name, or nothing.
func (s *selection) implied(field string) string {
	if field == "upstream_attempts" {
		return s.listedTries()
	}
	others := s.table.present(apartNames[field], cacheNames[field])
	if len(others) == 0 {
		return ""
	}
	// A log of several providers may write 0 under one name and the count under another.
	var counts, zeros []string
	for _, name := range s.table.present([]string{field}, others) {
		counts, zeros = append(counts, "nullif(nullif("+s.text(name)+", '0'), '0.0')"), append(zeros, s.text(name))
	}
	return "coalesce(" + strings.Join(append(counts, zeros...), ", ") + ")"
}

// listedTries counts the statuses of a row that lists one for each try.
func (s *selection) listedTries() string {
	status, ok := s.table.find("status_code")
	if !ok || s.table.has("upstream_attempts") || s.table.looks[status.name] != "VARCHAR" {
		return ""
	}
	return fmt.Sprintf("CASE WHEN regexp_matches(%s, %s) THEN len(regexp_split_to_array(%[1]s, '[,:;]')) END", s.text(status.name), Quote(statusList))
}
