package parquetio

import (
	"bytes"
	"encoding/binary"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
)

func TestTheOlderLZ4IsHadoopsFramesOrABareBlock(t *testing.T) {
	text := bytes.Repeat([]byte("again and "), 10)
	block, err := parquet.Lz4Raw.Encode(nil, text)
	if err != nil {
		t.Fatal(err)
	}
	frame := func(blocks int) []byte {
		sized := append(binary.BigEndian.AppendUint32(nil, uint32(len(block))), block...)
		return append(binary.BigEndian.AppendUint32(nil, uint32(blocks*len(text))), bytes.Repeat(sized, blocks)...)
	}
	for count, stored := range map[int][]byte{1: block, 2: frame(2), 3: append(frame(1), frame(2)...)} {
		want := bytes.Repeat(text, count)
		got, err := decompress(format.Lz4, make([]byte, len(want)), stored)
		if err != nil || !bytes.Equal(got, want) {
			t.Errorf("%d blocks give %q, and the error %v", count, got, err)
		}
	}
}
