package datafile_test

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"slices"
	"testing"

	"lakehouse.example/ingest/internal/format/datafile"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/testkit/deltatest"
	"lakehouse.example/ingest/table"
	"lakehouse.example/ingest/txlog"
)

const vectorFile = "ab/deletion_vector_d2c639aa-8816-431a-aaf6-d3fe2512ff61.bin"

// storedVector describes a vector in vectorFile.
func storedVector(offset, size, cardinality int) string {
	return fmt.Sprintf(`{"storageType":"u","pathOrInlineDv":"ab^-aqEH.-t@S}K{vb[*k^",`+
		`"offset":%d,"sizeInBytes":%d,"cardinality":%d}`, offset, size, cardinality)
}

func framed(payload []byte) []byte {
	record := append(binary.BigEndian.AppendUint32(nil, uint32(len(payload))), payload...)
	return binary.BigEndian.AppendUint32(record, crc32.ChecksumIEEE(payload))
}

// withVector returns a table of the numbers 0 to 3 whose file has a deletion vector.
func withVector(t *testing.T, descriptor string, content []byte) *deltatest.Table {
	x := deltatest.New(t)
	x.Columns = "n INT"
	x.Append(`{"n":0}`, `{"n":1}`, `{"n":2}`, `{"n":3}`)
	file := slices.Collect(x.Latest().Files())[0]
	x.PutCommit(fmt.Sprintf(`{"remove":{"path":%q}}`, file.Path),
		fmt.Sprintf(`{"add":{"path":%q,"size":%d,"deletionVector":%s}}`, file.Path, file.Size, descriptor))
	x.Must(x.Folder.Put(x.Ctx, vectorFile, content))
	return x
}

func TestDeletionVectorsWhereverTheyAreKept(t *testing.T) {
	other := framed(deltatest.VectorPayload(0))
	payload := deltatest.VectorPayload(1, 3, 1<<32)
	content := slices.Concat([]byte{1}, other, framed(payload))
	for _, descriptor := range []string{
		deltatest.InlineVector(1, 3, 1<<32),
		storedVector(1+len(other), len(payload), 3),
		fmt.Sprintf(`{"storageType":"p","pathOrInlineDv":"s3a://%s/%s","offset":%d,"sizeInBytes":%d,"cardinality":3}`,
			deltatest.Location, vectorFile, 1+len(other), len(payload)),
	} {
		withVector(t, descriptor, content).Holds(`{"n":0}`, `{"n":2}`)
	}
}

func TestADamagedDeletionVectorBringsNoRowBack(t *testing.T) {
	payload := deltatest.VectorPayload(1)
	sound, size := append([]byte{1}, framed(payload)...), len(payload)
	flipped := slices.Clone(sound)
	flipped[len(flipped)-6] ^= 2
	for mention, x := range map[string]*deltatest.Table{
		"checksum":            withVector(t, storedVector(1, size, 1), flipped),
		"length":              withVector(t, storedVector(1, size, 1), sound[:size]),
		"the log says 2":      withVector(t, storedVector(1, size, 2), sound),
		"not a portable":      withVector(t, storedVector(0, size, 1), framed(make([]byte, size))),
		"Z85":                 withVector(t, `{"storageType":"i","pathOrInlineDv":"~~~~~"}`, nil),
		`of type "x"`:         withVector(t, `{"storageType":"x"}`, nil),
		"perhaps to a vacuum": withVector(t, `{"storageType":"u","pathOrInlineDv":"^-aqEH.-t@S}K{vb[*k^"}`, nil),
	} {
		_, err := x.Read(table.ScanOptions{})
		deltatest.WantRefusal(t, err, mention)
	}
}

// FuzzDeletionVector checks that any payload and any descriptor gives some of the file's rows, or a refusal.
func FuzzDeletionVector(f *testing.F) {
	dense := make([]uint64, 5000)
	for i := range dense {
		dense[i] = uint64(i)
	}
	f.Add(deltatest.VectorPayload(1, 3, 1<<32), 3, "ab^-aqEH.-t@S}K{vb[*k^")
	f.Add(deltatest.VectorPayload(dense...), len(dense), "")
	// One run, of rows 1 and 2.
	f.Add(append(deltatest.VectorPayload(1)[:16], 0x3b, 0x30, 0, 0, 1, 0, 0, 1, 0, 1, 0, 1, 0, 1, 0), 2, "#####")
	f.Fuzz(func(t *testing.T, payload []byte, cardinality int, path string) {
		rows, err := withVector(t, storedVector(0, len(payload), cardinality),
			framed(payload)).Read(table.ScanOptions{})
		if err != nil && !failure.IsPermanent(err) || err == nil && len(rows) < 4-cardinality {
			t.Errorf("%d rows: %v", len(rows), err)
		}
		_, err = datafile.DeletionVectorPath(&txlog.DeletionVector{StorageType: "u", PathOrInlineDV: path})
		if err != nil && !failure.IsPermanent(err) {
			t.Error(err)
		}
	})
}
