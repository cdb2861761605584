package datafile

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"path"
	"strings"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/google/uuid"

	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/txlog"
)

// Positions is a set of a file's rows, by their places in it from 0.
type Positions = roaring64.Bitmap

const (
	vectorMagic  = 1681511377
	vectorPrefix = "deletion_vector_"
	z85Digits    = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"
)

func vectorFileName(id uuid.UUID) string { return vectorPrefix + id.String() + ".bin" }

// DeletionVectorPath returns the path, in the log's form, of the file that holds a deletion vector. It is "" for an
// inline one.
func DeletionVectorPath(dv *txlog.DeletionVector) (string, error) {
	const encodedUUID = 20
	switch text := dv.PathOrInlineDV; {
	case dv.StorageType == "i":
		return "", nil
	case dv.StorageType == "p" && text != "":
		return text, nil
	case dv.StorageType == "u" && len(text) >= encodedUUID:
		prefix := text[:len(text)-encodedUUID]
		id, err := decodeZ85(text[len(prefix):])
		if err != nil {
			return "", failure.Permanent(err)
		}
		return escape(path.Join(prefix, vectorFileName(uuid.UUID(id))), inURI), nil
	default:
		return "", failure.Permanentf("cannot find a deletion vector of type %q at %q", dv.StorageType, text)
	}
}

// Deleted returns the rows of a file that no longer count, in a set that is the caller's own.
func (f *Folder) Deleted(ctx context.Context, add *txlog.Add) (*Positions, error) {
	rows, err := f.readDeletionVector(ctx, add.DeletionVector)
	return rows, (&File{folder: f, add: add}).explain(err)
}

func (f *Folder) readDeletionVector(ctx context.Context, dv *txlog.DeletionVector) (*Positions, error) {
	if dv == nil {
		return new(Positions), nil
	}
	uri, err := DeletionVectorPath(dv)
	if err != nil {
		return nil, err
	}
	var payload []byte
	if uri == "" {
		payload, err = decodeZ85(dv.PathOrInlineDV)
		payload = payload[:min(len(payload), max(0, int(dv.SizeInBytes)))]
	} else {
		var record []byte
		if record, err = f.readRecord(ctx, uri, dv); err != nil {
			return nil, err
		}
		payload, err = unframe(record)
	}
	var rows *Positions
	if err == nil {
		rows, err = parseDeletedRows(payload, dv.Cardinality)
	}
	if err != nil {
		return nil, failure.Permanentf("its deletion vector is damaged: %w", err)
	}
	return rows, nil
}

// readRecord returns a vector as its file holds it: a length, the payload and a checksum.
func (f *Folder) readRecord(ctx context.Context, uri string, dv *txlog.DeletionVector) ([]byte, error) {
	store, name, err := f.locate(ctx, uri)
	if err != nil {
		return nil, err
	}
	offset := int64(1) // Past the file's version.
	if dv.Offset != nil {
		offset = max(0, int64(*dv.Offset))
	}
	body, err := store.Open(ctx, name, offset)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	return io.ReadAll(io.LimitReader(body, int64(dv.SizeInBytes)+8))
}

func unframe(record []byte) ([]byte, error) {
	if len(record) < 8 || int(binary.BigEndian.Uint32(record)) != len(record)-8 {
		return nil, errors.New("its length is not the one in the log")
	}
	payload, checksum := record[4:len(record)-4], record[len(record)-4:]
	if crc32.ChecksumIEEE(payload) != binary.BigEndian.Uint32(checksum) {
		return nil, errors.New("its checksum is wrong")
	}
	return payload, nil
}

func parseDeletedRows(payload []byte, cardinality int64) (rows *Positions, err error) {
	defer func() {
		if panicked := recover(); panicked != nil { // The library trusts some of its input.
			err = fmt.Errorf("%v", panicked)
		}
	}()
	var header struct {
		Magic   uint32
		Buckets uint64
	}
	in := bytes.NewReader(payload)
	if err := binary.Read(in, binary.LittleEndian, &header); err != nil || header.Magic != vectorMagic {
		return nil, errors.New("it is not a portable Roaring bitmap")
	}
	// The library would allocate by the header's count, so the buckets are first seen to be there.
	previous := int64(-1)
	for range header.Buckets {
		var high uint32
		if err := binary.Read(in, binary.LittleEndian, &high); err != nil || int64(high) <= previous {
			return nil, errors.New("its buckets are cut short or out of order")
		}
		if _, err := roaring.New().ReadFrom(in); err != nil {
			return nil, err
		}
		previous = int64(high)
	}
	rows = new(Positions)
	if _, err := rows.ReadFrom(bytes.NewReader(payload[binary.Size(header.Magic):])); err != nil {
		return nil, err
	}
	count := int64(rows.GetCardinality())
	if count != cardinality {
		return nil, fmt.Errorf("it holds %d rows, and the log says %d", count, cardinality)
	}
	return rows, nil
}

func decodeZ85(text string) (decoded []byte, err error) {
	var word uint64
	for i, c := range []byte(text) {
		digit := strings.IndexByte(z85Digits, c)
		word = word*85 + uint64(digit)
		if digit < 0 || word > math.MaxUint32 || len(text)%5 != 0 {
			return nil, fmt.Errorf("%.40q is not in the Z85 encoding", text)
		}
		if i%5 == 4 {
			decoded, word = binary.BigEndian.AppendUint32(decoded, uint32(word)), 0
		}
	}
	return decoded, nil
}
