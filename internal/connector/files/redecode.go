package files

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"strings"

	"lakehouse.example/ingest/internal/connector/source"
	"lakehouse.example/ingest/internal/format/csvscan"
	"lakehouse.example/ingest/internal/format/decode"
	"lakehouse.example/ingest/internal/storage"
	"lakehouse.example/ingest/internal/value/schema"
)

// Redecode implements source.Redecoder.
func (s *files) Redecode(ctx context.Context, wanted []schema.Field, records []source.Stored) (*source.Block, error) {
	folder, err := openFolder(ctx, s.settings, true)
	if err != nil {
		return nil, err
	}
	path := records[0].File
	own := &file{Object: storage.Object{Name: strings.TrimPrefix(path, folder.path(""))}, path: path}
	own.folders = decode.FoldersOf(own.Name)
	p := &piece{file: own, records: source.BytesOf(records)}
	if s.format.Name == decode.CSV {
		if p.layout, err = s.layoutOf(ctx, folder, own); err != nil {
			return nil, err
		}
	}
	return p.decode(ctx, s.format.NewBatch(wanted, false).NewDecoder())
}

// layoutOf reads the start of a CSV file again, for its header and its dialect.
func (s *files) layoutOf(ctx context.Context, folder *folder, own *file) (*csvscan.Layout, error) {
	var head []byte
	err := folder.withContent(ctx, own, func(content io.Reader) (err error) {
		head, err = io.ReadAll(io.LimitReader(s.charset.decode(content), pieceSize))
		return err
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil, source.ErrContextGone
	} else if err != nil {
		return nil, err
	}
	if bytes.IndexByte(head, '\n') < 0 {
		returnsToNewlines(head)
	}
	return s.format.SniffCSV(own.path, own.folders, head, len(head) < pieceSize)
}

// KeepsRows implements source.Redecoder.
func (s *files) KeepsRows() bool { return s.format.Name == decode.Parquet }
