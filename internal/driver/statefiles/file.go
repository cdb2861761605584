package statefiles

import (
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"

	"lakehouse.example/ingest/checkpoint"
)

var (
	errAbandoned = errors.New("a state file was given up with its batch")
	errChanged   = errors.New("a file there has changed since it was written")
)

// file is one of the state's, wherever its copies are.
type file struct {
	files *Files
	name  string
	size  int64
	crc   uint32
	// users counts the tables that have it, and is guarded by the mutex of the Files.
	users int

	// content is all of a small file, and local is a copy on disk, which may have holes. Both start as nil.
	content atomic.Pointer[[]byte]
	local   atomic.Pointer[os.File]

	// mu guards the rest, and makes readers wait for one that is fetching.
	mu lock
	// isNew holds until a batch has kept the file. upload is nil unless this session has begun to store it.
	isNew  bool
	upload *upload
	// isInPlace says that local is the checkpoint's own, and isUncached that state_dir has failed the file.
	isInPlace, isUncached bool
	localBytes            int64
	// fetches counts those since the file was last fetched whole.
	fetches int64
	// extent is what was last fetched of a file that is not cached, and starts at extentAt.
	extent   []byte
	extentAt int64
}

const (
	// extentBytes are fetched at a time, and requestBytes take about as long to come as a request does.
	extentBytes  = 64 << 10
	requestBytes = 512 << 10
	copyBytes    = 256 << 10
)

func (f *file) isSmall() bool { return f.size <= f.files.smallBytes() }

// Read implements lsm.Handle.
func (f *file) Read(piece []byte, offset int64, isSound func([]byte) bool) error {
	if f.readNearby(piece, offset) && isSound(piece) {
		return nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.isNew && f.upload == nil {
		return f.files.folder.failed(errChanged)
	}
	if f.upload != nil {
		if err := f.upload.Commit(); err != nil {
			return err
		}
	}
	f.openLocal()
	if f.readNearby(piece, offset) && isSound(piece) {
		return nil
	}
	if err := f.fetch(piece, offset); err != nil || isSound(piece) {
		return err
	}
	return f.Damaged(errChecksum)
}

func (f *file) readNearby(piece []byte, offset int64) bool {
	if content := f.content.Load(); content != nil {
		return copy(piece, (*content)[offset:]) == len(piece)
	}
	local := f.local.Load()
	if local == nil {
		return false
	}
	_, err := local.ReadAt(piece, offset)
	return err == nil
}

var (
	errChecksum = errors.New("its checksum does not match")
	errMissing  = errors.New("it is missing")
)

// Damaged implements lsm.Handle.
func (f *file) Damaged(cause error) error {
	if f.files.run == nil {
		return f.files.folder.failed(cause)
	}
	return f.files.run.DamagedState(f.name, cause.Error())
}

// openLocal looks for a copy on disk of a file that the checkpoint has. There may be none.
func (f *file) openLocal() {
	folder := &f.files.folder
	switch {
	case f.isSmall() || f.isUncached || f.isInPlace:
	case !folder.isCache:
		if local, err := os.Open(filepath.Join(f.files.store.String(), f.name)); err == nil {
			f.setLocal(local, 0)
			f.isInPlace = true
		}
	case f.local.Load() == nil:
		local, err := folder.open(f.name)
		if err != nil {
			folder.warn(err)
			f.isUncached = true
			return
		}
		f.setLocal(local, min(bytesOnDisk(local), f.size))
	}
}

func bytesOnDisk(local *os.File) int64 {
	const blockBytes = 512
	if info, err := local.Stat(); err == nil {
		if stat, ok := info.Sys().(*syscall.Stat_t); ok {
			return stat.Blocks * blockBytes
		}
	}
	return 0
}

// setLocal may close a file that is being read. The reader then waits for mu, and tries again.
func (f *file) setLocal(local *os.File, bytes int64) {
	if old := f.local.Swap(local); old != nil {
		old.Close()
	}
	f.localBytes = bytes
}

func (f *file) giveUpCache() {
	f.setLocal(nil, 0)
	f.files.folder.remove(f.name)
	f.isUncached = true
}

// fetch reads a piece from the checkpoint, with what lies around it. Once the requests have taken as long as the
// whole file would, it fetches that.
func (f *file) fetch(piece []byte, offset int64) error {
	isCached := f.local.Load() != nil && f.files.folder.isCache
	f.fetches++
	if f.isSmall() || isCached && f.fetches*requestBytes >= f.size {
		f.fetches = 0
		if err := f.fetchAll(); err != nil {
			return err
		}
	}
	if content := f.content.Load(); content != nil {
		copy(piece, (*content)[offset:])
		return nil
	}
	if f.fetches == 0 && f.readNearby(piece, offset) {
		return nil
	}
	return f.fetchExtent(piece, offset, isCached)
}

func (f *file) fetchExtent(piece []byte, offset int64, isCached bool) error {
	end := offset + int64(len(piece))
	if offset >= f.extentAt && end <= f.extentAt+int64(len(f.extent)) {
		copy(piece, f.extent[offset-f.extentAt:])
		return nil
	}
	start, ahead := offset/extentBytes*extentBytes, int64(extentBytes)
	if !isCached {
		ahead = requestBytes
	}
	extent := make([]byte, min(max(end, start+ahead), f.size)-start)
	if n, err := f.files.store.ReadAt(f.files.ctx, f.name, extent, start); n < len(extent) {
		return f.readError(err)
	}
	copy(piece, extent[offset-start:])
	if isCached && f.cache(extent, start) {
		f.localBytes = min(f.localBytes+int64(len(extent)), f.size)
	} else {
		f.extent, f.extentAt = extent, start
	}
	return nil
}

func (f *file) readError(err error) error {
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return f.Damaged(errMissing)
	case err == nil || errors.Is(err, io.EOF):
		return f.Damaged(errChecksum)
	default:
		return err
	}
}

// cache reports whether it could write to the local copy.
func (f *file) cache(data []byte, offset int64) bool {
	local := f.local.Load()
	if local == nil {
		return false
	}
	err := f.files.folder.write(local, data, offset)
	if err != nil {
		f.files.folder.warn(err)
		f.giveUpCache()
	}
	return err == nil
}

func (f *file) fetchAll() error {
	object, err := f.files.store.Open(f.files.ctx, f.name, 0)
	if err != nil {
		return f.readError(err)
	}
	defer object.Close()
	var content []byte
	isSound, err := f.copyFrom(object, func(data []byte, offset int64) error {
		if f.isSmall() {
			content = append(content, data...)
		} else {
			f.cache(data, offset)
		}
		return nil
	})
	switch {
	case err != nil:
		return err
	case !isSound:
		return f.Damaged(errChecksum)
	case f.isSmall():
		f.content.Store(&content)
	case !f.isUncached:
		f.localBytes = f.size
	}
	return nil
}

// copyFrom passes on a copy of the file, and reports whether that had the right size and checksum.
func (f *file) copyFrom(from io.Reader, take func(data []byte, offset int64) error) (isSound bool, err error) {
	buffer := make([]byte, min(f.size+1, copyBytes))
	offset := int64(0)
	crc := uint32(0)
	for offset <= f.size {
		n, readErr := from.Read(buffer)
		if err := take(buffer[:n], offset); err != nil {
			return false, err
		}
		offset, crc = offset+int64(n), crc32.Update(crc, castagnoli, buffer[:n])
		if readErr == io.EOF {
			break
		} else if readErr != nil {
			return false, readErr
		}
	}
	return offset == f.size && crc == f.crc, nil
}

func (f *file) beginUpload() error {
	begun, err := f.files.store.Create(f.files.ctx, f.name)
	if err == nil {
		f.upload = &upload{Upload: begun, ending: newLock()}
	}
	return err
}

func (f *file) keep(batch *checkpoint.Batch, usage *Usage) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.isNew {
		if err := f.uploadAll(); err != nil {
			return err
		}
		f.isNew, usage.Added = false, usage.Added+f.size
		f.files.run.AddState(batch, f.upload)
	} else if !f.files.folder.isCache && f.localBytes > 0 && f.upload.isStored.Load() {
		// The file was tentative, and can now be read in place.
		f.setLocal(nil, 0)
	}
	usage.Stored, usage.Local = usage.Stored+f.size, usage.Local+f.localBytes
	return nil
}

// uploadAll does nothing for a file that was written straight to the checkpoint.
func (f *file) uploadAll() error {
	if f.upload != nil {
		return nil
	}
	if err := f.beginUpload(); err != nil {
		return err
	}
	if content := f.content.Load(); content != nil {
		_, err := f.upload.Write(*content)
		return err
	}
	var uploadErr error
	isSound, err := f.copyFrom(io.NewSectionReader(f.local.Load(), 0, f.size), func(data []byte, _ int64) error {
		_, uploadErr = f.upload.Write(data)
		return uploadErr
	})
	switch {
	case uploadErr != nil:
		return uploadErr
	case err != nil:
		return f.files.folder.failed(err)
	case !isSound:
		return f.files.folder.failed(errChanged)
	}
	return f.endUpload()
}

// endUpload leaves a large file to be committed with its batch, while the next one computes. An upload to a bucket
// holds its last part in memory until then, so only a batch's first few wait.
func (f *file) endUpload() error {
	const mostWaiting = 2
	if isRemote(f.files.Checkpoint) && f.files.waiting.Add(1) > mostWaiting {
		return f.upload.Commit()
	}
	return nil
}

// Close implements lsm.Handle.
func (f *file) Close() {
	f.files.mu.Lock()
	defer f.files.mu.Unlock()
	f.users--
	if f.users == 0 {
		delete(f.files.open, f.name)
		f.release(true)
	}
}

// release leaves the upload of a file that was kept to its batch.
func (f *file) release(isUnwanted bool) {
	if f.isNew && f.upload != nil {
		f.upload.Abort()
	}
	f.setLocal(nil, 0)
	if isUnwanted && f.files.folder.isCache && !f.isSmall() {
		f.files.folder.remove(f.name)
	}
}

// lock is a mutex that is held during I/O. A simulated clock can tell that a goroutine waits for a channel.
type lock chan struct{}

func newLock() lock { return make(lock, 1) }

func (l lock) Lock()   { l <- struct{}{} }
func (l lock) Unlock() { <-l }
