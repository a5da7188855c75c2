package state

import (
	"cmp"
	"slices"

	"github.com/freshet-db/freshet/db/catalog"
)

// SequenceMark says that a sequence has given no value past a position. A new leader counts on from there.
type SequenceMark struct {
	Sequence catalog.ID       `cbor:"Sequence"`
	Position catalog.Position `cbor:"Position"`
}

// SequencePosition returns the logged position of a sequence of the state's catalog.
func (s *State) SequencePosition(sequence *catalog.Relation) catalog.Position {
	if i, ok := s.searchMarks(sequence.ID); ok {
		return s.Sequences[i].Position
	}
	return sequence.Counter.Origin
}

func (s *State) searchMarks(id catalog.ID) (int, bool) {
	return slices.BinarySearchFunc(s.Sequences, id, func(m SequenceMark, id catalog.ID) int { return cmp.Compare(m.Sequence, id) })
}

func (e editor) markSequence(mark *SequenceMark) {
	marks := slices.Clone(e.state.Sequences)
	if i, ok := e.state.searchMarks(mark.Sequence); ok {
		marks[i] = *mark
	} else {
		marks = slices.Insert(marks, i, *mark)
	}
	e.state.Sequences = marks
}

// alterSequences forgets the marks of the sequences that a catalog change has dropped or restarted.
func (e editor) alterSequences(before *catalog.Catalog) {
	e.state.Sequences = slices.DeleteFunc(slices.Clone(e.state.Sequences), func(m SequenceMark) bool {
		now := e.state.Catalog.Relation(m.Sequence)
		return now == nil || now.Counter.Generation != before.Relation(m.Sequence).Counter.Generation
	})
}
