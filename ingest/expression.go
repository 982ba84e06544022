package ingest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// A mapping may come from anyone, so its SQL must be one expression over the cells of a row, and is only parsed until that is known.

// scalarClasses are the kinds of node, in DuckDB's syntax tree, that such an expression is made of.
var scalarClasses = strings.Fields("BETWEEN CASE CAST COLLATE COLUMN_REF COMPARISON CONJUNCTION CONSTANT FUNCTION LAMBDA OPERATOR TYPE")

// outwardFunction matches DuckDB's functions that look past their arguments: at settings, the environment, the catalogue or other SQL.
var outwardFunction = regexp.MustCompile(`(?i)^(current_(setting|connection|database|catalog|schema|query|transaction)|pg_|duckdb_|json_(de)?serialize|json_execute)|` +
	`^(getenv|getvariable|get_block_size|format_type|in_search_path|txid_current|currval|nextval|setseed|sleep_ms|write_log|error|stats|unnest|unlist)$`)

// bareSelect lists what the tree of "SELECT expression" has, when nothing follows the expression.
var bareSelect = []string{"aggregate_handling", "from_table", "select_list", "type"}

// checkScalar returns the names that a single scalar expression refers to, or why text is not one. It does not run or bind it.
func checkScalar(ctx context.Context, q querier, text string) (names []string, err error) {
	var tree string
	query := "SELECT json_serialize_sql(" + Quote("SELECT "+text) + ", skip_null := true, skip_empty := true)::VARCHAR"
	if err := eachRow(ctx, q, query, []any{&tree}, func() {}); err != nil {
		return nil, readable(err)
	}
	var parsed struct {
		ErrorType    string `json:"error_type"`
		ErrorMessage string `json:"error_message"`
		Statements   []struct{ Node map[string]any }
	}
	err = json.Unmarshal([]byte(tree), &parsed)
	switch {
	case strings.ContainsRune(text, 0): // the parser would not see the text that is run
		return nil, errors.New("it has a NUL character")
	case err != nil:
		return nil, err
	case parsed.ErrorType == "parser":
		return nil, errors.New(parsed.ErrorMessage)
	case len(parsed.Statements) != 1:
		return nil, errors.New("it has another statement after it")
	}
	node := parsed.Statements[0].Node
	from, _ := node["from_table"].(map[string]any)
	list, _ := node["select_list"].([]any)
	if !slices.Equal(slices.Sorted(maps.Keys(node)), bareSelect) || from["type"] != "EMPTY" || len(list) != 1 {
		return nil, errors.New("it is a list or a query")
	}
	err = checkNodes(list[0], &names)
	return names, err
}

func checkNodes(tree any, names *[]string) error {
	children, _ := tree.([]any)
	if node, ok := tree.(map[string]any); ok {
		if class, ok := node["class"].(string); ok && !slices.Contains(scalarClasses, class) {
			return fmt.Errorf("it has a %s", strings.ReplaceAll(strings.ToLower(class), "_", " "))
		}
		if name, _ := node["function_name"].(string); outwardFunction.MatchString(name) {
			return fmt.Errorf("%s works on more than the row", name)
		}
		parts, _ := node["column_names"].([]any)
		for _, part := range parts {
			*names = append(*names, fmt.Sprint(part))
		}
		for _, key := range slices.Sorted(maps.Keys(node)) {
			children = append(children, node[key])
		}
	}
	for _, child := range children {
		if err := checkNodes(child, names); err != nil {
			return err
		}
	}
	return nil
}
