package frontend

import (
	"github.com/freshet-db/freshet/db/memory"
	"github.com/freshet-db/freshet/db/sql/parse"
)

const (
	// sessionBytes is about what an idle connection takes, with its tasks and buffers.
	sessionBytes = 64 << 10
	// cursorBytes is about what an open cursor takes besides the rows that its query counts.
	cursorBytes = 32 << 10
	// holdingStepBytes is the unit in which a session asks the pool, so that most requests do not.
	holdingStepBytes = 32 << 10
	// shortTextBytes is the length up to which parsing a text is not worth counting.
	shortTextBytes = 512
)

// holdings counts what a session keeps between requests, such as prepared statements and cursors, and
// the statements of the request at hand.
type holdings struct {
	pool  *memory.Pool
	held  memory.Account
	bytes int64
	// parsingBytes is the part of bytes that lasts until the request has been answered.
	parsingBytes int64
}

// add counts more memory, or fails if the process has none to spare.
func (h *holdings) add(bytes int64, what string) error {
	if err := h.held.Resize((h.bytes+bytes)/holdingStepBytes*holdingStepBytes, what); err != nil {
		return err
	}
	h.bytes += bytes
	return nil
}

// addIfPlenty is add for what the session can do without. It leaves half of the pool's share to others.
func (h *holdings) addIfPlenty(bytes int64) bool {
	plenty := h.pool.FreeBytes()-bytes > h.pool.ShareBytes()/2
	if plenty {
		h.change(bytes)
	}
	return plenty
}

// change counts memory that is freed, or that cannot be refused.
func (h *holdings) change(bytes int64) {
	h.bytes += bytes
	h.held.Count(h.bytes / holdingStepBytes * holdingStepBytes)
}

// beforeParsing reserves what it takes to parse and plan a text, until endParsing.
func (h *holdings) beforeParsing(text string) error {
	if len(text) <= shortTextBytes {
		return nil
	}
	footprint, err := parse.Measure(text)
	if err == nil {
		err = h.add(footprint.ParsingBytes, "the text of a statement")
	}
	if err == nil {
		h.parsingBytes += footprint.ParsingBytes
	}
	return err
}

// afterParsing keeps only as much of what beforeParsing reserved as a text's statements take while they run.
func (h *holdings) afterParsing(text string) {
	if h.parsingBytes > 0 {
		kept := min(keptBytes(text), h.parsingBytes)
		h.change(kept - h.parsingBytes)
		h.parsingBytes = kept
	}
}

func (h *holdings) endParsing() {
	h.change(-h.parsingBytes)
	h.parsingBytes = 0
}

// keptBytes returns about what the tree and the plan of a text take.
func keptBytes(text string) int64 {
	const planBytes = 2 << 10
	footprint, _ := parse.Measure(text) // the text has been parsed, so it is not too long
	return planBytes + footprint.KeptBytes
}
