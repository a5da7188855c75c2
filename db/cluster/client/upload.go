package client

import (
	"errors"
	"slices"

	"github.com/freshet-db/freshet/db/cluster/protocol"
	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/env"
	"github.com/freshet-db/freshet/db/types"
	"github.com/freshet-db/freshet/storage"
)

const (
	// blobBytes is the size at which a large write goes on in another blob. A table's job reads each whole.
	blobBytes = 2 << 20
	// objectBytes is the size at which it goes on in another object.
	objectBytes = 8 << 20
)

var errSessionEnded = errors.New("the session ended during an upload")

// An uploader stores what one request commits: inline if it is small, and otherwise in as many objects as it takes.
// Only its link's session can commit them, and they are collected once they have been released.
type uploader struct {
	link   *link
	cancel *env.Cancel
	// open is the object that is being filled.
	open     *storage.Upload
	releases []func()
	request  protocol.Write
}

func (l *link) newUploader(cancel *env.Cancel) *uploader {
	u := &uploader{link: l, cancel: cancel}
	u.openObject()
	return u
}

func (u *uploader) openObject() {
	object, release := u.link.session.NewObject()
	u.open = u.link.cluster.store.NewUpload(object)
	u.releases = append(u.releases, release)
}

func (u *uploader) release() {
	for _, release := range u.releases {
		release()
	}
}

// reaches reports whether a part of a large write ends at a size.
func (u *uploader) reaches(bytes, limit int) bool {
	return bytes >= limit || u.link.cluster.env.Fault("dml.small_piece")
}

// makeRoom uploads the open object if it is full, and opens another.
func (u *uploader) makeRoom() error {
	if !u.reaches(u.open.SizeBytes(), objectBytes) {
		return nil
	}
	e := u.link.cluster.env
	e.Probe("dml.uploaded_piece")
	if err := protocol.FinishUpload(e, u.cancel, "upload a part of a write", u.open); err != nil {
		return err
	}
	if u.link.session.Closed.Err() != nil {
		return errSessionEnded
	}
	u.openObject()
	return u.cancel.Err()
}

// finish stores a batch, and returns the request that commits it.
func (u *uploader) finish(batch PendingBatch) (_ *protocol.Write, err error) {
	c, request := u.link.cluster, &u.request
	request.Advance, err = c.advanceOf(u.open, batch)
	if err != nil {
		return nil, err
	}
	request.Guards = guardsOf(batch.Writes)
	for _, w := range batch.Writes {
		if err := u.addWrite(w); err != nil {
			return nil, err
		}
		request.Keys = append(request.Keys, w.Claims...)
		request.Keys = append(request.Keys, w.Marks...)
	}
	if err := setWatermarks(request.Writes, batch.Writes, c.env.Now()); err != nil {
		return nil, err
	}
	return request, protocol.FinishUpload(c.env, u.cancel, "upload a write", u.open)
}

func (u *uploader) addWrite(w Write) error {
	if w.Truncates {
		u.request.Writes = append(u.request.Writes, state.TableWrite{Table: w.Table.ID, Version: w.Table.Version, Truncates: true})
		u.request.Keys = append(u.request.Keys, protocol.Keys{Table: w.Table.ID, Unlisted: true})
		return nil
	}
	if len(w.Spilled) == 0 && !w.Unlisted {
		u.request.Add(u.open, w.Table, w.Chunks, w.Guarded)
		return nil
	}
	keys := protocol.Keys{Table: w.Table.ID, Unlisted: w.Unlisted, Guarded: w.Guarded}
	var piece []*types.Chunk
	bytes := 0
	endPiece := func() {
		u.request.AddRows(u.open, w.Table, piece)
		if !w.Unlisted {
			keys.Hashes = append(keys.Hashes, protocol.KeyHashes(w.Table, piece)...)
		}
		piece, bytes = nil, 0
	}
	err := w.Rows().Each(func(c *types.Chunk) error {
		piece = append(piece, c)
		bytes += c.SizeBytes()
		if !u.reaches(bytes, blobBytes) {
			return nil
		}
		endPiece()
		return u.makeRoom()
	})
	if err != nil {
		return err
	}
	endPiece()
	slices.Sort(keys.Hashes)
	keys.Hashes = slices.Compact(keys.Hashes)
	if !keys.Empty() {
		u.request.Keys = append(u.request.Keys, keys)
	}
	return nil
}
