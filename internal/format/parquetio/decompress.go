package parquetio

import (
	"encoding/binary"

	"github.com/klauspost/compress/s2"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"

	"lakehouse.example/ingest/internal/report/failure"
)

// decompress unpacks a page into room, which has the size that the page's header gives.
func decompress(codec format.CompressionCodec, room, stored []byte) ([]byte, error) {
	switch codec {
	case format.LZO:
		return nil, failure.Permanentf("its pages are compressed with LZO; write it with snappy, zstd or gzip")
	case format.Lz4, format.Lz4Raw:
		// Under the older name Spark wrote Hadoop's frames, and Arrow a bare block.
		if codec == format.Lz4 && unpackHadoopFrames(room, stored) {
			return room, nil
		}
		// The library's codec takes any error for a lack of room, and doubles its buffer until the memory is gone.
		size, err := lz4.UncompressBlock(stored, room)
		return room[:size], err
	case format.Snappy:
		// The codec would allocate whatever size the block claims.
		size, err := s2.DecodedLen(stored)
		if err != nil || size > len(room) {
			return nil, s2.ErrCorrupt
		}
	default:
	}
	return parquet.LookupCompressionCodec(codec).Decode(room, stored)
}

// unpackHadoopFrames reports whether stored is frames that fill room exactly. A frame is its
// unpacked size, and then as many LZ4 blocks as make that up, each after its own stored size.
func unpackHadoopFrames(room, stored []byte) bool {
	const sizeBytes = 4
	unfilled := 0 // Of the current frame.
	for len(stored) >= sizeBytes {
		size := int(binary.BigEndian.Uint32(stored))
		stored = stored[sizeBytes:]
		if unfilled == 0 {
			unfilled = size
			continue
		}
		if size > len(stored) || unfilled > len(room) {
			return false
		}
		filled, err := lz4.UncompressBlock(stored[:size], room[:unfilled])
		if err != nil {
			return false
		}
		room, stored, unfilled = room[filled:], stored[size:], unfilled-filled
	}
	return len(stored) == 0 && len(room) == 0
}
