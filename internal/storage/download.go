package storage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"
)

// getter is the one request by which a server's objects are read.
type getter interface {
	// get takes a Range header, which may be empty, and fails if the object is not of a version that is given.
	// A range past the object's end is empty.
	get(ctx context.Context, key, byteRange, version string) (body io.ReadCloser, ofVersion string, err error)
	explain(op, key string, err error) error
}

// downloads gives a store its three ways to read.
type downloads struct{ from getter }

func (d downloads) Read(ctx context.Context, key string) ([]byte, error) {
	body, err := d.Open(ctx, key, 0)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	return io.ReadAll(body)
}

func (d downloads) Open(ctx context.Context, key string, offset int64) (io.ReadCloser, error) {
	body := &download{ctx: ctx, from: d.from, key: key, offset: offset}
	if err := body.connect(); err != nil {
		return nil, err
	}
	return body, nil
}

func (d downloads) ReadAt(ctx context.Context, key string, p []byte, offset int64) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	body := &download{ctx: ctx, from: d.from, key: key, offset: offset, end: offset + int64(len(p))}
	if err := body.connect(); err != nil {
		return 0, err
	}
	defer body.Close()
	n, err := io.ReadFull(body, p)
	if err == io.ErrUnexpectedEOF { // ReadFull's own. A broken connection's is wrapped.
		err = io.EOF
	}
	return n, err
}

// download is a GET that gives each read a deadline, and resumes where a connection broke.
type download struct {
	ctx  context.Context
	from getter
	key  string
	// end is 0 for the end of the object.
	offset, end int64
	version     string
	body        io.ReadCloser
	cancel      context.CancelFunc
	watchdog    *time.Timer
	progressed  bool
}

func (d *download) connect() error {
	var byteRange string
	if d.end > 0 {
		byteRange = fmt.Sprintf("bytes=%d-%d", d.offset, d.end-1)
	} else if d.offset > 0 {
		byteRange = fmt.Sprintf("bytes=%d-", d.offset)
	}
	ctx, cancel := context.WithCancel(d.ctx)
	d.body, d.progressed = http.NoBody, false
	d.cancel, d.watchdog = cancel, time.AfterFunc(callTimeout, cancel)
	defer d.watchdog.Stop()
	body, version, err := d.from.get(ctx, d.key, byteRange, d.version)
	if err != nil {
		cancel()
		return d.explain(err)
	}
	d.body, d.version = body, version
	return nil
}

func (d *download) explain(err error) error {
	if errors.Is(err, context.Canceled) && d.ctx.Err() == nil {
		err = context.DeadlineExceeded // The watchdog's doing.
	}
	return d.from.explain("read", d.key, err)
}

func (d *download) Read(p []byte) (int, error) {
	d.watchdog.Reset(callTimeout)
	n, err := d.body.Read(p)
	d.watchdog.Stop()
	d.offset += int64(n)
	d.progressed = d.progressed || n > 0
	switch {
	case err == nil || err == io.EOF:
		return n, err
	case d.progressed && d.ctx.Err() == nil:
		d.Close()
		return n, d.connect()
	default:
		return n, d.explain(err)
	}
}

func (d *download) Close() error {
	defer d.cancel()
	return d.body.Close()
}
