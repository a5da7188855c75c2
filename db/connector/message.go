package connector

// Message is one unit of a split, before it is decoded.
type Message struct {
	Offset int64  `cbor:"Offset"`
	Key    []byte `cbor:"Key"`
	Value  []byte `cbor:"Value"`
	// Micros is the time that the external system gave it, or 0.
	Micros  int64    `cbor:"Micros,omitempty"`
	Headers []Header `cbor:"Headers,omitempty"`
}

// Header is a named value that travels with a message.
type Header struct {
	Key   string `cbor:"Key"`
	Value []byte `cbor:"Value"`
}
