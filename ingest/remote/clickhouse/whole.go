package clickhouse

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// cuttingSQL finds the settings under which a server gives part of an answer as if it were all, each with its safe value.
const cuttingSQL = `FROM system.settings WHERE name LIKE '%overflow_mode%' AND value != 'throw'
	OR name IN ('skip_unavailable_shards', 'limit', 'offset') AND value NOT IN ('0', 'false')`

// insistOnWholeAnswers turns those settings off for this client's queries, or fails if its user may not.
func (c *client) insistOnWholeAnswers(ctx context.Context) error {
	var needed []string
	err := c.selectRows(ctx, []string{"name", "if(name LIKE '%overflow_mode%', 'throw', '0')"}, cuttingSQL, func(row []string) error {
		needed = append(needed, row[0]+"="+row[1])
		return nil
	})
	if err != nil || needed == nil {
		return err
	}
	for _, setting := range needed {
		name, value, _ := strings.Cut(setting, "=")
		c.settings.Set(name, value)
	}
	err = c.selectNumbers(ctx, []string{"1"}, "", func([]float64) {})
	if slices.ContainsFunc(settingCodes, func(code int) bool { return hasCode(err, code) }) {
		return fmt.Errorf("the settings of %q let the server leave out rows without saying so, and that user may not change them; "+
			"give its profile %s, or readonly=2", c.user, strings.Join(needed, " and "))
	}
	return err
}
