package analysis

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/hindcast/hindcast/gateway"
	"github.com/hindcast/hindcast/ingest"
)

// SettleConfigs tells gateways' configs what only the log can; see [gateway.Log].
func SettleConfigs(ctx context.Context, store *ingest.Store, configs []*gateway.Config) error {
	if !slices.ContainsFunc(configs, func(c *gateway.Config) bool { return c.Gateway != "" }) {
		return nil
	}
	// Unlike an SDK Router, LiteLLM's proxy hides failures and logs its own rejections.
	const query = `SELECT coalesce(bool_or(covers = 'first_failure' OR event = 'rejection' AND sources.format LIKE 'litellm%'), false),
		coalesce(to_json(list(DISTINCT workload)), '[]')::VARCHAR FROM log JOIN sources USING (source_id)`
	var log gateway.Log
	var workloads []byte
	if err := store.DB().QueryRowContext(ctx, query).Scan(&log.FromProxy, &workloads); err != nil {
		return err
	}
	if err := json.Unmarshal(workloads, &log.Workloads); err != nil {
		return err
	}
	for _, c := range configs {
		if err := c.Settle(log); err != nil {
			return err
		}
	}
	return nil
}
