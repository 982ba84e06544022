//go:build sources

package sourcetest

import (
	"testing"

	"github.com/hindcast/hindcast/internal/servers"
	"github.com/hindcast/hindcast/internal/testkit"
)

func TestSourcesPostgres(t *testing.T) {
	pg := testkit.Must(servers.StartPostgres())
	t.Cleanup(func() { testkit.Check(t, pg.Stop()) })
	testkit.Check(t, pg.Exec("postgres", "CREATE DATABASE logs"))
}
