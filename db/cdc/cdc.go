// Package cdc is the reader of change data capture. It keeps tables, called mirrors, equal to those of
// an upstream database, which it knows only as a connector.Upstream.
//
// A source and each of its mirrors have a position in the upstream's log, kept in their progress:
//
//  1. A new source has the upstream retain its log, and starts at the position that this gives.
//  2. A new mirror is loaded from a snapshot, by an attempt of its own, and starts at the snapshot's position.
//  3. The source's reader streams the log, and gives each mirror the transactions from its position on.
//     A mirror is ready, and can be read, once the stream has brought it and the source level.
//  4. When the source is dropped, its progress stays until the upstream has released the log.
//
// The rows of whole upstream transactions and all the positions are committed in one log entry. So a
// query never sees part of a transaction, and a reader that fails leaves nothing to undo. The upstream
// is told that it may forget a transaction only after that commit.
package cdc

import (
	"time"

	"github.com/freshet-db/freshet/db/cluster/client"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/transfer"
)

// cleanupTimeout is how long after a source was dropped its cleanup is given up.
const cleanupTimeout = state.Epoch(7 * 24 * time.Hour / time.Microsecond)

// Run is the transfer.Work of a CDC source, and of a mirror that has no snapshot yet.
func Run(a *transfer.Attempt) error {
	switch {
	case a.Progress().Cleanup != nil:
		return cleanUp(a)
	case a.Relation().Mirror != nil:
		return load(a)
	}
	return replicate(a)
}

// cleanUp has the upstream release the log of a source that has been dropped, and ends the transfer.
func cleanUp(a *transfer.Attempt) error {
	next := a.Progress()
	if err := release(a); err != nil {
		if state.Epoch(a.Env.Now().UnixMicro()) < next.Cleanup.Since+cleanupTimeout {
			return err
		}
		a.Env.Log().Warn("giving up on the replication slot of a dropped source", "source", a.Relation().Name, "error", err)
	}
	next.Finished = true
	return a.Commit(client.PendingBatch{}, next)
}

func release(a *transfer.Attempt) error {
	upstream, err := a.OpenUpstream()
	if err != nil {
		return err
	}
	defer upstream.Close()
	return upstream.Release()
}
