package files

import (
	"bytes"
	"context"
	"io"

	"lakehouse.example/ingest/internal/format/decode"
)

// sendWhole sends a file as one record, just as it is stored: a compressed one stays so.
func (f *feed) sendWhole(ctx context.Context, file *file) error {
	if file.Size > pieceSize {
		if err := file.awaitWorker(ctx); err != nil {
			return err
		}
	}
	stored, err := f.source.folder.open(ctx, file.Object)
	if err != nil {
		return err
	}
	defer stored.Close()
	p := newPiece(file, 1)
	content := bytes.NewBuffer(p.data)
	// One byte past the limit is enough for the decoder to reject the record.
	if _, err := content.ReadFrom(io.LimitReader(stored, decode.MaxRecord+1)); err != nil {
		return err
	}
	p.data = content.Bytes()
	p.records = append(p.records, p.data)
	file.noLines, file.unsent = true, file.Size
	if int64(len(p.data)) == file.Size {
		file.checksum = checksumOfBytes(p.data)
	}
	return file.send(ctx, p)
}
