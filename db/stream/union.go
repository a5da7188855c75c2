package stream

import "github.com/freshet-db/freshet/db/types"

// union passes on the changes of all its inputs. It has no state. A Sink root is a union of one
// input: the pipeline's caller does the delivering.
//
// Example:
//
//	CREATE TABLE shop (item text)
//	CREATE TABLE web (item text)
//	SELECT item FROM shop UNION ALL SELECT item FROM web
//
//	shop +(lamp); web +(lamp)  =>  +(lamp) +(lamp)
//	web -(lamp)                =>  -(lamp)
type union struct{ ctx operatorContext }

func (u union) push(_ int, c *types.Chunk) error { return u.ctx.emit(c) }
