package statefiles

import (
	"hash/crc32"
	"sync/atomic"

	"lakehouse.example/ingest/internal/exec/state/lsm"
	"lakehouse.example/ingest/internal/storage"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// draft is a file being written. It stays in memory while it is small. Past that, a tentative one goes to state_dir,
// and any other straight to the checkpoint, so that state which fits in memory needs no disk.
type draft struct {
	file        *file
	isTentative bool
	held        []byte
	isLarge     bool
}

func (d *draft) Name() string { return d.file.name }

func (d *draft) Write(data []byte) (int, error) {
	f := d.file
	offset := f.size
	f.size, f.crc = f.size+int64(len(data)), crc32.Update(f.crc, castagnoli, data)
	if f.isSmall() {
		d.held = append(d.held, data...)
		return len(data), nil
	}
	if !d.isLarge {
		if err := d.grow(); err != nil {
			return 0, err
		}
	}
	return len(data), d.pass(data, offset)
}

func (d *draft) grow() error {
	f, folder := d.file, &d.file.files.folder
	if !d.isTentative {
		if err := f.beginUpload(); err != nil {
			return err
		}
	}
	if d.isTentative || folder.isCache {
		local, err := folder.open(f.name)
		if err == nil {
			f.setLocal(local, f.size)
		} else if err := d.lose(err); err != nil {
			return err
		}
	}
	held := d.held
	d.held, d.isLarge = nil, true
	return d.pass(held, 0)
}

func (d *draft) pass(data []byte, offset int64) error {
	f := d.file
	if local := f.local.Load(); local != nil {
		if err := f.files.folder.write(local, data, offset); err != nil {
			if err := d.lose(err); err != nil {
				return err
			}
		}
	}
	if f.upload == nil {
		return nil
	}
	_, err := f.upload.Write(data)
	return err
}

// lose gives up the local copy, which only a tentative file cannot do without.
func (d *draft) lose(cause error) error {
	folder := &d.file.files.folder
	if d.isTentative {
		return folder.failed(cause)
	}
	folder.warn(cause)
	d.file.giveUpCache()
	return nil
}

func (d *draft) Finish() (lsm.Handle, error) {
	f := d.file
	if !d.isLarge {
		f.content.Store(new(d.held))
	} else if f.local.Load() != nil {
		f.localBytes = f.size
	}
	if f.upload != nil {
		return f, f.endUpload()
	}
	return f, nil
}

func (d *draft) Abort() { d.file.Close() }

// upload is one that both its batch and a reader may commit, whichever is first.
type upload struct {
	storage.Upload
	ending   lock
	err      error
	isStored atomic.Bool
}

func (u *upload) Commit() error {
	u.ending.Lock()
	defer u.ending.Unlock()
	if u.err == nil && !u.isStored.Load() {
		u.err = u.Upload.Commit()
		u.isStored.Store(u.err == nil)
	}
	return u.err
}

func (u *upload) Abort() {
	u.ending.Lock()
	defer u.ending.Unlock()
	if u.err == nil && !u.isStored.Load() {
		u.Upload.Abort()
		u.err = errAbandoned
	}
}
