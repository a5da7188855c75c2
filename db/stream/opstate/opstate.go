// Package opstate holds the structures that incremental operators keep their state in.
//
// State lives in a Table, whose reads show only committed checkpoints, and the part in use is cached
// in memory. A Cache numbers the keys that are in memory, and everything else is an array under those
// numbers: Blobs, the sets of package multiset, and the rows of package joinstate. A Cache and Blobs hold
// next to no pointers, so the garbage collector has little to scan however large they are.
//
// An operator takes each of them through the same cycle:
//
//  1. For each chunk, Cache.Find numbers the rows' keys, and the new entries are loaded.
//     Changes are made in memory, and mark their entries dirty.
//  2. At a flush, each dirty entry is written to the checkpoint being built, and marked clean.
//  3. After the flush, Cache.Shrink may drop entries and renumber the rest, and every array follows.
//
// One rule makes reads right: an entry stays in memory until the last checkpoint that used it has
// committed. Nothing here is safe for concurrent use, and after an error it must all be discarded.
package opstate
