package files

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"context"
	"errors"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/storage"
)

// withContent calls read with a file's bytes, uncompressed. A failure that is
// not the store's is the file's own, and so is permanent.
func (f *folder) withContent(ctx context.Context, file *file, read func(io.Reader) error) error {
	stored, err := f.open(ctx, file.Object)
	if err != nil {
		return err
	}
	defer stored.Close()
	watched := &watchedReader{reader: stored, count: &file.unsent}
	switch err = file.unpack(watched, read); {
	case err == nil && watched.checksum.size == file.Size:
		file.checksum = watched.checksum.sum()
		return nil
	case err == nil || failure.IsPermanent(err):
		return err
	case watched.err != nil:
		return watched.err
	case ctx.Err() != nil:
		return ctx.Err()
	default:
		return damaged(err)
	}
}

// unpack goes by a file's first bytes, since some services compress without saying so in the name.
func (f *file) unpack(stored io.Reader, read func(io.Reader) error) error {
	buffered := bufio.NewReaderSize(stored, 32<<10)
	magic, err := buffered.Peek(len("BZh91AY&SY"))
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return err
	case bytes.HasPrefix(magic, []byte("\x1f\x8b\x08")):
		content, err := gzip.NewReader(buffered)
		if err != nil {
			return err
		}
		return read(content)
	case isBzip2(magic):
		return read(bzip2.NewReader(buffered))
	// pzstd starts with a frame to skip.
	case bytes.HasPrefix(magic, []byte("\x28\xb5\x2f\xfd")), bytes.HasPrefix(magic, []byte("\x50\x2a\x4d\x18")):
		content, err := zstd.NewReader(buffered, zstd.WithDecoderConcurrency(1))
		if err != nil {
			return err
		}
		defer content.Close()
		return read(content)
	default:
		f.isPlain = true
		return read(buffered)
	}
}

// isBzip2 looks past the three letters and the block size, which text may also start with,
// to the mark of the first block or of the stream's end.
func isBzip2(magic []byte) bool {
	return bytes.HasPrefix(magic, []byte("BZh")) &&
		(bytes.HasSuffix(magic, []byte("1AY&SY")) || bytes.HasSuffix(magic, []byte("\x17rE8P\x90")))
}

// notText says what a file that starts with one of the keys is, and what to do about it.
var notText = map[string]string{
	"PAR1\x15":         "a Parquet file, which needs format: parquet",
	"Obj\x01":          "an Avro file, which needs format: avro",
	"PK\x03\x04":       "a zip archive or a workbook (unpack it or save it as CSV)",
	"\xd0\xcf\x11\xe0": "a workbook (save it as CSV)",
	"\xfd7zXZ":         "compressed with xz (use gzip or zstd)",
	"\x04\x22\x4d\x18": "compressed with lz4 (use gzip or zstd)",
}

func checkIsText(head []byte) error {
	for magic, what := range notText {
		if bytes.HasPrefix(head, []byte(magic)) {
			return failure.Permanent(damage{errors.New("it is " + what)})
		}
	}
	return nil
}

// watchedReader counts and sums bytes, and remembers a failure whatever the layers above it make of one.
type watchedReader struct {
	reader   io.Reader
	count    *int64
	checksum checksummer
	err      error
}

func (w *watchedReader) Read(p []byte) (int, error) {
	n, err := w.reader.Read(p)
	*w.count += int64(n)
	_, _ = w.checksum.Write(p[:n]) // It takes everything.
	if err != nil && !errors.Is(err, io.EOF) {
		w.err = err
	}
	return n, err
}

// One connection to S3 is slower than one core decodes, so a large object comes through several.
const (
	downloadSize   = 2 << 20
	downloadsAhead = 4
)

func (f *folder) open(ctx context.Context, file storage.Object) (io.ReadCloser, error) {
	if !storage.IsCloud(f.base) || file.Size <= downloadSize*downloadsAhead {
		return f.store.Open(ctx, file.Name, 0)
	}
	ctx, cancel := context.WithCancel(ctx)
	return &download{cancel: cancel, size: file.Size, fetch: func(p []byte, offset int64) (int, error) {
		return f.store.ReadAt(ctx, file.Name, p, offset)
	}}, nil
}

// download reads an object in ranges, several at a time.
type download struct {
	fetch        func(p []byte, offset int64) (int, error)
	cancel       context.CancelFunc
	size, offset int64
	pending      []chan downloaded
	current      downloaded
	unread       []byte
}

type downloaded struct {
	data []byte
	err  error
}

var errShrunk = errors.New("the file became shorter while it was being read")

func (d *download) Read(p []byte) (int, error) {
	for len(d.unread) == 0 && d.current.err == nil {
		for spare := d.current.data; len(d.pending) < downloadsAhead && d.offset < d.size; spare = nil {
			d.request(spare)
		}
		if len(d.pending) == 0 {
			return 0, io.EOF
		}
		d.current, d.pending = <-d.pending[0], d.pending[1:]
		d.unread = d.current.data
	}
	n := copy(p, d.unread)
	d.unread = d.unread[n:]
	return n, d.current.err
}

func (d *download) request(buffer []byte) {
	if buffer == nil {
		buffer = make([]byte, downloadSize)
	}
	offset, done := d.offset, make(chan downloaded, 1)
	buffer = buffer[:min(downloadSize, d.size-offset)]
	d.offset, d.pending = offset+int64(len(buffer)), append(d.pending, done)
	go func() {
		switch n, err := d.fetch(buffer, offset); {
		case n == len(buffer):
			done <- downloaded{data: buffer}
		case errors.Is(err, io.EOF):
			done <- downloaded{err: errShrunk}
		default:
			done <- downloaded{err: err}
		}
	}()
}

func (d *download) Close() error {
	d.cancel()
	return nil
}
