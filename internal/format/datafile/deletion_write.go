package datafile

import (
	"context"
	"encoding/binary"
	"hash/crc32"

	"github.com/google/uuid"

	"lakehouse.example/ingest/internal/format/deltaschema"
	"lakehouse.example/ingest/txlog"
)

// Marking is a data file, and all of its rows that no longer count.
type Marking struct {
	File    *txlog.Add
	Deleted *Positions
	// Rows counts the file's rows, deleted ones included.
	Rows int64
}

// largestVectorFile keeps offsets well within their 32 bits.
const largestVectorFile = 64 << 20

// Mark writes deletion vectors, many to a file, and returns each data file with its new one.
func (f *Folder) Mark(ctx context.Context, markings []Marking) (marked []*txlog.Add, err error) {
	const formatVersion = 1
	for len(marked) < len(markings) {
		id, content := uuid.New(), []byte{formatVersion}
		for len(marked) < len(markings) && len(content) < largestVectorFile {
			m := markings[len(marked)]
			payload, err := encodePositions(m.Deleted)
			if err != nil {
				return nil, err
			}
			file := *m.File
			file.Stats = deltaschema.LoosenStats(file.Stats, m.Rows)
			file.DeletionVector = &txlog.DeletionVector{
				StorageType: "u", PathOrInlineDV: encodeZ85(id[:]), Offset: new(int32(len(content))),
				SizeInBytes: int32(len(payload)), Cardinality: int64(m.Deleted.GetCardinality()),
			}
			content = appendFramed(content, payload)
			marked = append(marked, &file)
		}
		if err := f.Store.Put(ctx, vectorFileName(id), content); err != nil {
			return nil, err
		}
	}
	return marked, nil
}

// DiscardVectors deletes what [Folder.Mark] wrote, if no commit can hold it.
func (f *Folder) DiscardVectors(ctx context.Context, marked []*txlog.Add) {
	var files []*txlog.Add
	for _, file := range marked {
		path, _ := DeletionVectorPath(file.DeletionVector) // Mark gave it a sound one.
		if len(files) == 0 || files[len(files)-1].Path != path {
			files = append(files, &txlog.Add{Path: path})
		}
	}
	f.Discard(ctx, files)
}

func encodePositions(rows *Positions) ([]byte, error) {
	rows.RunOptimize()
	bitmap, err := rows.ToBytes()
	return append(binary.LittleEndian.AppendUint32(nil, vectorMagic), bitmap...), err
}

func appendFramed(dst, payload []byte) []byte {
	dst = append(binary.BigEndian.AppendUint32(dst, uint32(len(payload))), payload...)
	return binary.BigEndian.AppendUint32(dst, crc32.ChecksumIEEE(payload))
}

// encodeZ85 takes whole words of four bytes.
func encodeZ85(data []byte) string {
	var text []byte
	for ; len(data) > 0; data = data[4:] {
		word := binary.BigEndian.Uint32(data)
		for unit := uint32(85 * 85 * 85 * 85); unit > 0; unit /= 85 {
			text = append(text, z85Digits[word/unit%85])
		}
	}
	return string(text)
}
