package catalog

import (
	"cmp"
	"slices"
)

// The catalog keeps each of its lists sorted by id.

type identified interface{ id() ID }

func (d *Database) id() ID { return d.ID }
func (s *Schema) id() ID   { return s.ID }
func (r *Relation) id() ID { return r.ID }
func (f *Function) id() ID { return f.ID }

func search[T identified](sorted []T, id ID) (int, bool) {
	return slices.BinarySearchFunc(sorted, id, func(o T, id ID) int { return cmp.Compare(o.id(), id) })
}

func byID[T identified](sorted []T, id ID) (found T) {
	if i, ok := search(sorted, id); ok {
		return sorted[i]
	}
	return found
}

func first[T identified](objects []T, matches func(T) bool) (found T) {
	if i := slices.IndexFunc(objects, matches); i >= 0 {
		return objects[i]
	}
	return found
}

// merge returns a copy of a list without the dropped ids and with the new or replaced entries, or the list
// itself if nothing changes. It raises nextID above every id that it puts in.
func merge[T identified](sorted, put []T, drop []ID, nextID *ID) []T {
	if len(put) == 0 && len(drop) == 0 {
		return sorted
	}
	merged := append(make([]T, 0, len(sorted)+len(put)), sorted...)
	if len(drop) > 0 {
		merged = slices.DeleteFunc(merged, func(o T) bool { return slices.Contains(drop, o.id()) })
	}
	for _, o := range put {
		if i, ok := search(merged, o.id()); ok {
			merged[i] = o
		} else {
			merged = slices.Insert(merged, i, o)
		}
		*nextID = max(*nextID, o.id()+1)
	}
	return merged
}
