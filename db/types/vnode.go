package types

// VNode is one of the fixed slices into which all keys are hashed. Actors own ranges of them.
type VNode = byte

// VNodes is the number of vnodes.
const VNodes = 256
