package world

// Pick draws one of the choices. To make one likelier, list it several times.
func Pick[T any](w *World, choices ...T) T { return choices[w.Rand.IntN(len(choices))] }
