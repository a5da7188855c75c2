package files

import (
	"errors"
	"fmt"
	"io"

	"github.com/freshet-db/freshet/db/connector"
	"github.com/freshet-db/freshet/db/connector/format"
	"github.com/freshet-db/freshet/db/connector/format/parquet"
	"github.com/freshet-db/freshet/db/env"
)

// A parquetReader makes a JSON message of each row. Its offset counts rows until the file has been read,
// and is then the split's End.
type parquetReader struct {
	name     string
	file     env.File
	format   *format.Format
	decoder  *format.Decoder
	offset   int64
	rows     *parquet.File
	messages []connector.Message
}

func (r *parquetReader) Read(split connector.Split, maxRows int) (_ *connector.Batch, err error) {
	switch {
	case r.offset == split.End || !split.Settled:
		return nil, nil
	case r.offset >= connector.Uncounted || split.End < connector.Uncounted:
		return nil, errChanged(r.name)
	case r.rows == nil:
		r.rows, err = parquet.Open(r.file, split.End-connector.Uncounted, r.offset, r.format.IsText)
		if err != nil {
			return nil, fileError(r.name, fmt.Errorf("it is not a whole Parquet file: %w", err))
		}
	}
	batch := &connector.Batch{}
	r.messages = r.messages[:0]
	err = r.rows.Read(maxRows, func(object []byte) {
		m := connector.Message{Offset: r.offset, Value: object}
		r.offset++
		if err := r.decoder.Add(&m); err != nil {
			batch.Rejected = append(batch.Rejected, connector.Rejected{Message: m, Reason: err.Error()})
		} else {
			r.messages = append(r.messages, m)
		}
	})
	if errors.Is(err, io.EOF) {
		r.offset = split.End
	} else if err != nil {
		return nil, fileError(r.name, err)
	}
	batch.Chunk = r.decoder.Take()
	batch.Offset = r.offset
	return batch, nil
}

func (r *parquetReader) Message(row int) (connector.Message, error) { return r.messages[row], nil }

func (r *parquetReader) Close() {
	if r.rows != nil {
		r.rows.Close()
	}
	_ = r.file.Close()
}
