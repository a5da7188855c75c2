package expr

import "github.com/freshet-db/freshet/db/types"

func init() {
	define("mz_logical_timestamp() numeric", fn0(logicalTimestamp), total, stable)
	defineAlias("mz_now", "mz_logical_timestamp")
}

// logicalTimestamp is now() in whole milliseconds from 1970-01-01 UTC.
func logicalTimestamp(c *call) (types.Decimal, error) {
	return types.DecimalFromInt(c.ctx.NowMicros / 1000), nil
}
