// Package upgrade holds the stored format still. It has only tests.
//
// Each folder of testdata/stores keeps a store that an earlier build wrote. The tests open every
// one, finish its work and write to it. They also hold that the kept stores between them set every
// stored field, so that no field can change its meaning unseen. A kept store is never rewritten.
// docs/recovery.md says how to add one.
package upgrade
