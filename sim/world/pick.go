package world

func Pick[T any](w *World, choices ...T) T { return choices[w.Rand.IntN(len(choices))] }
