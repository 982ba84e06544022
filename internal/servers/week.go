package servers

import (
	"fmt"
	"strings"

	"golang.org/x/sync/errgroup"
)

// Week is a synthetic log that ClickHouse writes itself, so that it can be very large. It has three workloads, a daily cycle,
// a 35-minute hang and a two-hour brownout. Each attempt lies on a shard of its own luck, so half of the retried requests span two.
type Week struct {
	*ClickHouse
	Table string
}

// WeekPolicy is the policy that a [Week] was served by.
const WeekPolicy = `version: 1
routes:
  main: {provider: alpha, model: alpha-small, price: {input: 0.4, output: 1.6}}
  backup: {provider: beta, model: beta-medium, price: {input: 1, output: 5}}
workloads:
  chat: &rules
    contract: {deadline: 60s, side_effect_free: true}
    chain: [{route: main, timeout: 20s, retries: 0}, {route: backup, timeout: 30s, retries: 0}]
  extract: *rules
  agent: *rules
`

// request_ms is no field of a log. It is the accepted request's latency, for [Week.Truth].
const weekColumns = `started_at UInt64, operation_id String, attempt UInt8, workload Enum8('chat' = 1, 'extract' = 2, 'agent' = 3),
	route Enum8('main' = 1, 'backup' = 2), outcome Enum8('accepted' = 1, 'overload' = 2, 'timeout' = 3), latency_ms UInt32,
	input_tokens UInt32, output_tokens UInt32, cost_usd Float64, request_ms UInt32`

// weekSQL takes the table, the number of requests in all, the first and the count of this batch, the shards, and the shard.
// Each stage is a subquery, since an old server would copy an alias's expression to wherever it is used.
var weekSQL = withLuck(`INSERT INTO %s
	SELECT start + if(attempt = 1, 0, first_ms), hex(intHash64(number)), attempt, workload, if(attempt = 1, 'main', 'backup'),
		if(attempt = 1, first_outcome, if(second_fails, 'overload', 'accepted')) AS outcome,
		if(attempt = 1, first_ms, second_ms), input, if(outcome = 'accepted', output, 0),
		if(outcome = 'accepted', if(attempt = 1, 4 * input + 16 * output, 10 * input + 50 * output) / 1e7, 0),
		first_ms + if(attempt = 1, 0, second_ms)
	FROM (
		SELECT number, start, workload, input, output, second_fails, arrayJoin(if(first_outcome = 'accepted', [1], [1, 2])) AS attempt,
			multiIf(refused, 'overload', hangs OR ms >= 20000, 'timeout', 'accepted') AS first_outcome,
			toUInt32(multiIf(refused, 80 + 200 * U(8), hangs, 20000, least(ms, 20000))) AS first_ms,
			toUInt32(if(second_fails, 80 + 200 * U(9), least((500 + 11 * output) * exp(0.3 * N(10)), 29000))) AS second_ms
		FROM (
			SELECT number, start, workload, input, output, (350 + 8 * output) * exp(0.35 * N(12)) AS ms, U(14) < 0.06 AS second_fails,
				U(15) < if(hour >= 110 AND hour < 112, 0.3, 0.004) AS refused, hour >= 61 AND hour < 61 + 35 / 60 AND U(16) < 0.9 AS hangs
			FROM (
				SELECT number, hour, toUInt64(1772409600000 + hour * 3600000) AS start, multiIf(U(1) < 0.7, 'chat', U(1) < 0.97, 'extract', 'agent') AS workload,
					toUInt32(1 + multiIf(U(1) < 0.7, 600, U(1) < 0.97, 2500, 9000) * exp(0.7 * N(2))) AS input,
					toUInt32(1 + multiIf(U(1) < 0.7, 180, U(1) < 0.97, 90, 350) * exp(0.6 * N(4))) AS output
				FROM (SELECT number, 168 * (number + U(0)) / %d AS even, even + 1.5 * sin(even * pi() / 12) AS hour FROM numbers(%d, %d))
			)
		)
	) WHERE intHash64(number * 32 + 20 + attempt) %% %d = %d`)

// withLuck gives each request uniform numbers U(k), and normal ones N(k) that use up U(k) and U(k+1).
func withLuck(sql string) string {
	uniform := func(k int) string {
		return fmt.Sprintf("((intHash64(number * 32 + %d) + 0.5) / 1.8446744073709552e19)", k)
	}
	for k := range 20 {
		normal := fmt.Sprintf("(sqrt(-2 * log(%s)) * cos(2 * pi() * %s))", uniform(k), uniform(k+1))
		sql = strings.NewReplacer(fmt.Sprintf("U(%d)", k), uniform(k), fmt.Sprintf("N(%d)", k), normal).Replace(sql)
	}
	return sql
}

// WriteWeek makes a table of so many requests, which take about 1.3% more attempts.
func (c *ClickHouse) WriteWeek(table string, requests int) (*Week, error) {
	local, err := c.Create(table, weekColumns, "MergeTree ORDER BY started_at")
	if err != nil {
		return nil, err
	}
	var shards errgroup.Group
	for shard := range c.Shards {
		shards.Go(func() (err error) {
			const batch = 10_000_000
			for first := 0; err == nil && first < requests; first += batch {
				_, err = c.Exec(shard, fmt.Sprintf(weekSQL, local, requests, first, min(batch, requests-first), len(c.Shards), shard))
			}
			return err
		})
	}
	return &Week{c, table}, shards.Wait()
}

// Truth is a whole table's figures. P99 is that of accepted requests.
type Truth struct{ Attempts, Requests, CostUSD, FailureRate, P99 float64 }

// Truth adds up the attempts that meet a condition.
func (w *Week) Truth(condition string) (t Truth, err error) {
	answer, err := w.Exec(0, fmt.Sprintf(`SELECT count(), countIf(attempt = 1) AS requests, sum(cost_usd), 1 - countIf(outcome = 'accepted') / requests,
		quantileExactWeightedIf(0.99)(request_ms, 1, outcome = 'accepted')
		FROM (SELECT attempt, cost_usd, outcome, request_ms FROM %s WHERE %s) FORMAT TabSeparated`, w.Table, condition))
	if err == nil {
		_, err = fmt.Sscan(answer, &t.Attempts, &t.Requests, &t.CostUSD, &t.FailureRate, &t.P99)
	}
	return t, err
}
