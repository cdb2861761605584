package avro

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
)

// largestBlock bounds what a damaged length can make a reader allocate.
const largestBlock = 256 << 20

// Container is an Avro file, read as one line of JSON for each record.
type Container struct {
	Schema *Schema

	reader *Reader
	in     *bufio.Reader
	codec  string
	sync   [16]byte
	// block holds the records of the current block, of which left are unread.
	block writer
	left  int64
	// unread is the rest of the current line.
	unread []byte
}

// OpenContainer reads a file's header.
func OpenContainer(file io.Reader, target Target) (*Container, error) {
	c := &Container{in: bufio.NewReader(file)}
	var magic [4]byte
	_, err := io.ReadFull(c.in, magic[:])
	if err != nil || string(magic[:]) != "Obj\x01" {
		return nil, errors.New("it does not start as an Avro container file does")
	}
	metadata, err := c.readMetadata()
	if err == nil {
		_, err = io.ReadFull(c.in, c.sync[:])
	}
	if err != nil {
		return nil, noEOF(err)
	}
	c.codec = metadata["avro.codec"]
	c.Schema, err = Parse(metadata["avro.schema"])
	if err != nil {
		return nil, err
	}
	c.reader = NewReader(c.Schema, target)
	return c, nil
}

// noEOF is for places where a file may not end.
func noEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

func (c *Container) readMetadata() (map[string]string, error) {
	metadata := map[string]string{}
	for {
		count, err := binary.ReadVarint(c.in)
		if count < 0 && err == nil {
			count = -count
			_, err = binary.ReadVarint(c.in) // The block's size in bytes.
		}
		if count == 0 || err != nil {
			return metadata, err
		}
		for range count {
			key, err := c.readBytes()
			if err != nil {
				return nil, err
			}
			value, err := c.readBytes()
			if err != nil {
				return nil, err
			}
			metadata[string(key)] = string(value)
		}
	}
}

func (c *Container) readBytes() ([]byte, error) {
	size, err := binary.ReadVarint(c.in)
	if err != nil {
		return nil, err
	}
	if size < 0 || size > largestBlock {
		return nil, fmt.Errorf("a block claims to hold %d bytes", size)
	}
	data := make([]byte, size)
	_, err = io.ReadFull(c.in, data)
	return data, err
}

func (c *Container) Read(p []byte) (int, error) {
	for len(c.unread) == 0 {
		if c.left <= 0 {
			if err := c.nextBlock(); err != nil {
				return 0, err
			}
			continue
		}
		c.block.out = c.block.out[:0]
		c.block.row(c.reader)
		if c.block.err != nil {
			return 0, fmt.Errorf("a record does not follow the file's schema: %w", c.block.err)
		}
		c.block.out = append(c.block.out, '\n')
		c.left, c.unread = c.left-1, c.block.out
	}
	n := copy(p, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}

func (c *Container) nextBlock() (err error) {
	if len(c.block.in) > 0 {
		return errors.New("a block holds more than its count of records")
	}
	c.left, err = binary.ReadVarint(c.in)
	if err != nil {
		return err
	}
	if c.left < 0 {
		return fmt.Errorf("a block claims to hold %d records", c.left)
	}
	stored, err := c.readBytes()
	var sync [16]byte
	if err == nil {
		_, err = io.ReadFull(c.in, sync[:])
	}
	if err != nil {
		return noEOF(err)
	}
	if sync != c.sync {
		return errors.New("a block does not end with the file's marker")
	}
	c.block.in, err = decompress(c.codec, stored)
	return noEOF(err)
}

func decompress(codec string, stored []byte) ([]byte, error) {
	var content io.Reader
	switch codec {
	case "", "null":
		return stored, nil
	case "snappy":
		return decompressSnappy(stored)
	case "deflate":
		content = flate.NewReader(bytes.NewReader(stored))
	case "bzip2":
		content = bzip2.NewReader(bytes.NewReader(stored))
	case "zstandard":
		decoder, err := zstd.NewReader(bytes.NewReader(stored), zstd.WithDecoderConcurrency(1))
		if err != nil {
			return nil, err
		}
		defer decoder.Close()
		content = decoder
	default:
		return nil, fmt.Errorf("its codec is %s, and those supported are deflate, snappy, zstandard and bzip2", codec)
	}
	block, err := io.ReadAll(io.LimitReader(content, largestBlock+1))
	if len(block) > largestBlock {
		return nil, fmt.Errorf("a block expands past the limit of %d MB", largestBlock>>20)
	}
	return block, err
}

func decompressSnappy(stored []byte) ([]byte, error) {
	end := max(len(stored)-crc32.Size, 0)
	size, err := snappy.DecodedLen(stored[:end])
	if err != nil || size > largestBlock {
		return nil, snappy.ErrCorrupt
	}
	block, err := snappy.Decode(nil, stored[:end])
	if err == nil && crc32.ChecksumIEEE(block) != binary.BigEndian.Uint32(stored[end:]) {
		err = errors.New("a block fails its checksum")
	}
	return block, err
}
