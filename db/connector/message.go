package connector

// Message is one unit of a split, before it is decoded.
type Message struct {
	Offset     int64
	Key, Value []byte
	// Micros is the time that the outside system gave it, or 0.
	Micros  int64    `cbor:",omitempty"`
	Headers []Header `cbor:",omitempty"`
}

// Header is a named value that travels with a message.
type Header struct {
	Key   string
	Value []byte
}
