package protocol

// Listing is the Actor of a SourceStatus that tells how the listing of splits is going.
const Listing = -1

// SourceStatus is how far one actor of a Source node has read. It is for display only.
type SourceStatus struct {
	Run         Run
	Node, Actor int
	// Splits has those that are live, behind or in trouble.
	Splits []SplitStatus
}

// SplitStatus is one split's offset at the last checkpoint, and its end at the last listing.
type SplitStatus struct {
	ID            string
	Position, End int64
	// Error is why it cannot be read for now.
	Error string `cbor:",omitempty"`
}
