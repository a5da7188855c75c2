package stream

import "github.com/freshet-db/freshet/db/types"

// union passes on the changes of all its inputs. It has no state. A Sink root is a union of one
// input: the pipeline's caller owns the connector.
type union struct{ site }

func (u union) push(_ int, c *types.Chunk) error { return u.emit(c) }
