package servers

import (
	_ "embed"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// ClickHousePassword is that of the user reader, who may only read. It is unlike any other text, so that a test can search for it.
const ClickHousePassword = "ch4hushK9z"

// ClickHouse is a cluster of servers, named "shards", or one embedded engine behind the same HTTP interface.
type ClickHouse struct {
	// Shards each answer for the whole cluster.
	Shards []*Server

	dir string
}

// The servers are not in UTC, so that a time that loses its zone shows.
const (
	clickHouseZone   = "Asia/Kolkata"
	clickHouseConfig = `<yandex>
		<logger><level>error</level><log>log</log></logger>
		<listen_host>%s</listen_host><http_port>%s</http_port><tcp_port>%s</tcp_port>
		<path>%s/</path><users_config>users.xml</users_config><timezone>` + clickHouseZone + `</timezone>
		<mark_cache_size>5368709120</mark_cache_size><keep_alive_timeout>1</keep_alive_timeout>
		<remote_servers><shards>%s</shards></remote_servers>
	</yandex>`
	clickHouseUser  = `<networks><ip>127.0.0.1</ip></networks><quota>default</quota>`
	clickHouseUsers = `<yandex>
		<profiles><default><max_memory_usage>2147483648</max_memory_usage></default><reading><readonly>1</readonly></reading>
			<capped><readonly>1</readonly><max_result_rows>100</max_result_rows><result_overflow_mode>break</result_overflow_mode></capped></profiles>
		<quotas><default/></quotas>
		<users>
			<default><password/><profile>default</profile>` + clickHouseUser + `</default>
			<reader><password>` + ClickHousePassword + `</password><profile>reading</profile>` + clickHouseUser + `</reader>
			<capped><password>` + ClickHousePassword + `</password><profile>capped</profile>` + clickHouseUser + `</capped>
		</users>
	</yandex>`
)

// StartClickHouse starts a cluster of the clickhouse-server on PATH.
func StartClickHouse(shards int) (c *ClickHouse, err error) {
	program, err := Find("clickhouse-server", "/usr/sbin/clickhouse-server")
	if err != nil {
		return nil, err
	}
	c = &ClickHouse{}
	if c.dir, err = os.MkdirTemp("", "hindcast-clickhouse-"); err != nil {
		return nil, err
	}
	var cluster string
	nativePorts := make([]string, shards)
	for i := range nativePorts {
		address, err := FreeAddress()
		if err != nil {
			return nil, errors.Join(err, c.Stop())
		}
		host, port, _ := net.SplitHostPort(address) // FreeAddress made it
		nativePorts[i], cluster = port, cluster+fmt.Sprintf("<shard><replica><host>%s</host><port>%s</port></replica></shard>", host, port)
	}
	for i, nativePort := range nativePorts {
		dir := filepath.Join(c.dir, fmt.Sprint(i))
		var writing error
		shard, err := Start(func(address string) *exec.Cmd {
			host, port, _ := net.SplitHostPort(address) // as above
			writing = errors.Join(os.Mkdir(dir, 0o700), os.WriteFile(filepath.Join(dir, "users.xml"), []byte(clickHouseUsers), 0o600),
				os.WriteFile(filepath.Join(dir, "config.xml"), fmt.Appendf(nil, clickHouseConfig, host, port, nativePort, dir, cluster), 0o600))
			command := exec.Command(program, "--config-file="+filepath.Join(dir, "config.xml"))
			command.Dir = dir
			return command
		})
		if err = errors.Join(writing, err); err != nil {
			return nil, errors.Join(err, c.Stop())
		}
		c.Shards = append(c.Shards, shard)
	}
	return c, nil
}

//go:embed chdb.js
var chdbServer string

// StartChDB starts a current ClickHouse engine: npm's chdb, in the folder that the variable CHDB names. It knows no users.
func StartChDB() (c *ClickHouse, err error) {
	node, err := Find("node")
	if err != nil {
		return nil, err
	}
	c = &ClickHouse{}
	if c.dir, err = os.MkdirTemp("", "hindcast-chdb-"); err != nil {
		return nil, err
	}
	engine, err := Start(func(address string) *exec.Cmd {
		command := exec.Command(node, "--eval", chdbServer, address, c.dir)
		command.Env = append(os.Environ(), "NODE_PATH="+filepath.Join(os.Getenv("CHDB"), "node_modules"), "TZ="+clickHouseZone)
		return command
	})
	if err != nil {
		return nil, errors.Join(err, c.Stop())
	}
	c.Shards = []*Server{engine}
	return c, nil
}

// Stop ends the servers and removes their data.
func (c *ClickHouse) Stop() error {
	for _, shard := range c.Shards {
		_ = shard.End(os.Kill) // its data is not wanted, so it need not end well
	}
	return os.RemoveAll(c.dir)
}

// Address is the host and HTTP port of the first shard.
func (c *ClickHouse) Address() string { return c.Shards[0].Address }

// ClickHouseURL names a table behind an address, with the user reader and its password.
func ClickHouseURL(address, table string) string {
	return "clickhouse://reader:" + ClickHousePassword + "@" + address + "/default?table=" + url.QueryEscape(table)
}

// Exec runs a statement on one shard, and returns what it answers.
func (c *ClickHouse) Exec(shard int, statement string) (string, error) {
	response, err := http.Post("http://"+c.Shards[shard].Address, "text/plain", strings.NewReader(statement))
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%.200s: %.1000s", statement, answer)
	}
	return string(answer), err
}

// Create makes a table from its columns and engine. On a cluster that is a Distributed table over one
// on each shard, which is named local and takes the shard's rows.
func (c *ClickHouse) Create(name, columns, engine string) (local string, err error) {
	name = "`" + strings.NewReplacer(`\`, `\\`, "`", "\\`").Replace(name) + "`"
	if local = name; len(c.Shards) > 1 {
		local = strings.TrimSuffix(name, "`") + "_local`"
	}
	for shard := 0; err == nil && shard < len(c.Shards); shard++ {
		if _, err = c.Exec(shard, fmt.Sprintf("CREATE TABLE %s (%s) ENGINE = %s", local, columns, engine)); err == nil && local != name {
			_, err = c.Exec(shard, fmt.Sprintf("CREATE TABLE %s (%s) ENGINE = Distributed(shards, default, %s)", name, columns, local))
		}
	}
	return local, err
}
