package routing_test

import (
	"strings"
	"testing"

	"github.com/hindcast/hindcast/routing"
)

func TestEndpointErrorsNeverShowASecret(t *testing.T) {
	for _, keys := range []string{"api_key_env: sk-SECRET", "url: 'https://me:SECRET@example.com'", "url: SECRET", "idempotency_header: 'Key: SECRET'"} {
		_, err := routing.ParsePolicy("p.yaml", []byte("{version: 1, routes: {a: {"+keys+"}}, workloads: {w: {chain: [{route: a}]}}}"))
		if err == nil || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%s: got %v", keys, err)
		}
	}
}

func TestSchemaKeepsItsOrder(t *testing.T) {
	const want = `{"properties":{"why":{"enum":["1",2,null,"2026-01-02"]},"answer":{"default":true}}}`
	text := []byte(`
version: 1
routes: {a: {}}
workloads:
  w:
    chain: [{route: a}]
    contract:
      schema:
        properties:
          why: {enum: ["1", 2, null, 2026-01-02]}
          answer: {default: true}
`)
	for range 2 {
		p, err := routing.ParsePolicy("p.yaml", text)
		if err != nil {
			t.Fatal(err)
		}
		if got := p.Workloads[0].Contract.Schema; got != want {
			t.Fatalf("got %s, want %s", got, want)
		}
		text = p.YAML()
	}
}
