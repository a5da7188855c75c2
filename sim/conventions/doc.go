// Package conventions has the tests that keep the codebase in shape: which package may import
// which, how many methods a type may have, and what an if header may hold. It has no other code.
package conventions
