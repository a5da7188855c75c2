package stream

import (
	"github.com/freshet-db/freshet/db/sqlerr"
	"github.com/freshet-db/freshet/db/stream/opstate"
	"github.com/freshet-db/freshet/db/stream/rangejoin"
	"github.com/freshet-db/freshet/db/types"
)

// rangeJoin is a join on inequalities, which finds a row's partners by order. Package rangejoin has its
// workings and its layout.
//
// Example:
//
//	CREATE TABLE sales (item text, price int)
//	CREATE TABLE tiers (tier text, low int, high int)
//	SELECT item, tier FROM sales LEFT JOIN tiers ON price BETWEEN low AND high
//
//	sales +(lamp, 10) +(desk, 70)                =>  +(lamp, NULL) +(desk, NULL)
//	tiers +(cheap, 0, 20)                        =>  -(lamp, NULL) +(lamp, cheap)
//	tiers -(cheap, 0, 20) +(cheap, 0, 80)        =>  -(desk, NULL) +(desk, cheap)
//	tiers -(cheap, 0, 80) +(cheap, 5, 90)        =>  nothing
//	sales -(lamp, 10)                            =>  -(lamp, cheap)
type rangeJoin struct{ join *rangejoin.Join }

func newRangeJoin(ctx operatorContext) (*rangeJoin, error) {
	var condition string
	if e := ctx.node.Join.Condition; e != nil {
		condition = ctx.describe(e)
	}
	join, err := rangejoin.New(rangejoin.Context{
		Node: ctx.node, Host: ctx.host, Emit: ctx.emit,
		Expiries:        [2]*opstate.Expiry{ctx.expiryOf(0), ctx.expiryOf(1)},
		Fail:            func(err *sqlerr.Error, count int64) { ctx.report(condition, err, count) },
		FlushUnlessFits: func(bytes int64) error { return ctx.stage.flushUnlessFits(bytes) },
	})
	return &rangeJoin{join}, err
}

func (r *rangeJoin) push(input int, c *types.Chunk) error { return r.join.Push(input, c) }
func (r *rangeJoin) flush() error                         { return r.join.Flush() }
func (r *rangeJoin) shrink(share float64)                 { r.join.Shrink(share) }
func (r *rangeJoin) memoryBytes() int64                   { return r.join.MemoryBytes() }
