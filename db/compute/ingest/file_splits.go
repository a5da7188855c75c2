package ingest

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/freshet-db/freshet/db/cluster/state"
	"github.com/freshet-db/freshet/db/codec"
	"github.com/freshet-db/freshet/db/connector"
)

// resumeFile finds the record of a split that is new to the run, if it is a followed file.
// begun says that the split has a stored position.
func (f *sourceFeed) resumeFile(s *split, stored []byte, begun bool) (err error) {
	if s.listed.File.Found == 0 {
		return nil
	}
	s.file = &followedFile{order: s.listed.File.Order()}
	if stored == nil {
		s.file.Untraced = s.offset > 0
		return nil
	}
	s.file.fileRecord, err = codec.Decode[fileRecord](stored)
	if !begun {
		// The backfill has begun again, and all that still holds is which file this is.
		s.file.fileRecord = fileRecord{File: s.file.File}
	}
	s.mark.File = s.file.Mark
	return err
}

// presentName returns what the split of a rejected row is called now.
func (f *sourceFeed) presentName(row state.RejectedRow) (string, error) {
	if row.File == 0 {
		return row.Split, nil
	}
	if f.names == nil {
		stored, err := StoredSplits(f.run.Store, f.actor.Job(), f.leaf.ID)
		if err != nil {
			return "", err
		}
		f.names = map[int64]string{}
		for _, s := range stored {
			f.names[s.File.Found] = s.Name()
		}
	}
	return cmp.Or(f.names[row.File], row.Split), nil
}

// lastReset returns the number of the last reset that a split is to count as applied. Resets name
// files, so one that is later given another name must not apply that name's.
func (f *sourceFeed) lastReset(s *split) uint64 {
	resets := f.relation.Connector.Resets
	if s.file == nil {
		return resets[s.listed.Name()].Number
	}
	if f.newestReset == 0 {
		for _, name := range slices.Sorted(maps.Keys(resets)) {
			f.newestReset = max(f.newestReset, resets[name].Number)
		}
	}
	return f.newestReset
}

// forgetRows leaves what a file has given where it is, as though another file had given it.
func (f *followedFile) forgetRows() {
	if f != nil {
		f.fileRecord = fileRecord{File: f.File, Rejects: f.Rejects, Keyed: keyedRows{Pass: f.Keyed.Pass}}
	}
}

// takeFile notes what a listing says of a file, before it becomes the split's.
func (f *sourceFeed) takeFile(s *split, listed connector.Split) {
	if listed.File.Name != "" && listed != s.listed {
		s.backingOff = false // the trouble may have passed
		if s.outage != "" {
			f.markReadable(s)
		}
	}
	if s.file == nil {
		return
	}
	s.file.grew = s.file.grew || listed.End > s.listed.End
	if listed.File.Gone || s.file.File.Found == 0 {
		f.markReadable(s) // a reader may still have the file open, or have a sum to make
	}
	if !listed.File.Gone {
		f.recordFile(s, listed.File)
	}
}

func (f *sourceFeed) recordFile(s *split, file connector.File) {
	if file != s.file.File {
		s.file.File = file
		f.markUnsaved(s)
		f.control.askForStep(false)
	}
}

// noteFileDrained follows a read that has given nothing.
func (f *sourceFeed) noteFileDrained(s *split) {
	if f.inOrder && s.holdsUpOrder() && !slices.Contains(f.awaited, s) {
		f.awaited = append(f.awaited, s)
	}
	f.wakeRestorers()
	if s.file == nil || !s.listed.File.Gone || s.file.File.Gone || s.backingOff {
		return
	}
	if s.offset < s.listed.End {
		f.actor.KeepRejected(state.RejectedRow{
			Source: f.relation.Name, Split: s.listed.Name(), Offset: s.offset % connector.Uncounted,
			Reason: "the file went from the source before it had been read to its end",
		})
	}
	f.recordFile(s, s.listed.File)
}

func (f *sourceFeed) saveFile(s *split) {
	if s.file != nil {
		s.file.Mark = s.mark.File
		f.actor.Table(f.leaf.ID, filesTable).Put(offsetKey(s.listed.ID), codec.Encode(s.file.fileRecord))
	}
}

// noteRejection follows the rejection of one of a file's lines.
func (f *sourceFeed) noteRejection(s *split, offset int64) {
	if s.file == nil {
		return
	}
	s.file.Rejects = true
	s.file.rejectedIn = f.actor.Checkpoint()
	s.file.LineRejected = s.file.LineRejected || s.mark.File.Open && s.mark.File.Line == offset
}

// order returns what sorts a split among those of a feed that reads in order.
func (s *split) order() string {
	if s.file == nil {
		return s.listed.File.FirstName
	}
	return s.file.order
}

// placeInOrder returns where a split goes among the readable ones.
func (f *sourceFeed) placeInOrder(s *split) int {
	place, _ := slices.BinarySearchFunc(f.readable, s, func(a, b *split) int { return strings.Compare(a.order(), b.order()) })
	return place
}

// holdsUpOrder reports whether later files must wait for a split that has nothing to give for now. They do
// not wait for one that is being written, which could take for ever.
func (s *split) holdsUpOrder() bool {
	if s.readable || s.offset >= s.listed.End || s.listed.File.Gone || s.unfinished {
		return false
	}
	return s.backingOff || !s.listed.Settled && s.file != nil && !s.file.grew
}

// waitsItsTurn reports whether a split cannot be read yet, because of the order of files.
func (f *sourceFeed) waitsItsTurn(s *split) bool {
	if f.loader != nil && f.loader.owners != nil {
		return f.awaitsCommit(f.loader.owners.laterWrite(s))
	}
	f.awaited = slices.DeleteFunc(f.awaited, func(other *split) bool { return !other.holdsUpOrder() })
	return slices.ContainsFunc(f.awaited, func(other *split) bool { return other.order() < s.order() })
}

// awaitsCommit reports whether a checkpoint is yet to commit, and hurries it. Until then, what it has
// written cannot be read back.
func (f *sourceFeed) awaitsCommit(checkpoint uint64) bool {
	if checkpoint <= f.actor.Job().Checkpoint {
		return false
	}
	if checkpoint == f.actor.Checkpoint() {
		f.control.askForStep(true)
	}
	f.control.heldBack = true
	return true
}
