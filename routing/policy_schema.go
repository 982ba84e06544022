package routing

import _ "embed"

//go:generate go test -run TestSchemaIsCurrent -update

//go:embed policy.schema.json
var policySchema []byte

// PolicySchema returns the JSON Schema of a policy file, for editors. It is generated from [Policy] and its comments.
func PolicySchema() []byte { return policySchema }
