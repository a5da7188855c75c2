package types

// WireChunk is a Chunk inside a message, which crosses the network in the column layout.
type WireChunk Chunk

// MarshalBinary implements encoding.BinaryMarshaler.
func (w *WireChunk) MarshalBinary() ([]byte, error) { return AppendChunk(nil, (*Chunk)(w)), nil }

// UnmarshalBinary implements encoding.BinaryUnmarshaler.
func (w *WireChunk) UnmarshalBinary(data []byte) error {
	chunk, _, err := DecodeChunk(data, nil)
	if err == nil {
		*w = WireChunk(*chunk)
	}
	return err
}
