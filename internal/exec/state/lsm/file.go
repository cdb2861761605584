package lsm

import (
	"hash/crc32"
	"sync/atomic"
)

// file is one of a tree's. Any number of goroutines may read it.
type file struct {
	Info
	tree   *Tree
	handle Handle
	salt   uint32

	// opening is a lock, which is held while the footer is read.
	opening           chan struct{}
	isOpen            atomic.Bool
	header            []byte
	segments, timings directory
	// indexes holds those of the segments that have been read, if the file keepsIndexes.
	indexes      []atomic.Pointer[index]
	keepsIndexes bool
}

// index describes a segment.
type index struct {
	filter filter
	blocks directory
}

// indexOverhead is the memory of an index beside its bytes.
const indexOverhead = 128

func newFile(t *Tree, info Info, handle Handle) *file {
	return &file{Info: info, tree: t, handle: handle, salt: saltOf(info.Name), opening: make(chan struct{}, 1)}
}

func (f *file) malformed() error { return f.handle.Damaged(errMalformed) }

// pieceReader is one goroutine's memory for one piece at a time.
type pieceReader struct {
	buffer []byte
	salt   uint32
	offset int64
	// isSound is made once, so that a read allocates nothing.
	isSound func([]byte) bool
}

// read returns a piece without its checksum, which is lent until the next call.
func (r *pieceReader) read(f *file, at extent) ([]byte, error) {
	if at.length < crc32.Size || at.offset < 0 || at.offset > f.Size-int64(at.length) {
		return nil, f.malformed()
	}
	if r.isSound == nil {
		r.isSound = func(piece []byte) bool {
			end := len(piece) - crc32.Size
			return checksum(r.salt, r.offset, piece[:end]) == little.Uint32(piece[end:])
		}
	}
	r.buffer, r.salt, r.offset = resized(r.buffer, at.length), f.salt, at.offset
	return r.buffer[:at.length-crc32.Size], f.handle.Read(r.buffer, at.offset, r.isSound)
}

// open reads the footer, the first time.
func (f *file) open() error {
	if f.isOpen.Load() {
		return nil
	}
	return f.readFooter()
}

func (f *file) readFooter() error {
	f.opening <- struct{}{}
	defer func() { <-f.opening }()
	if f.isOpen.Load() {
		return nil
	}
	piece, err := new(pieceReader).read(f, extent{f.Size - f.footerBytes, int(f.footerBytes)})
	if err != nil {
		return err
	}
	p := parser{rest: piece}
	f.header, f.segments, f.timings = p.sized(), p.directory(), p.directory()
	if p.isBroken || f.segments.len() == 0 {
		return f.malformed()
	}
	f.indexes = make([]atomic.Pointer[index], f.segments.len())
	f.isOpen.Store(true)
	return nil
}

// indexReader holds one goroutine's last index of those that no file keeps.
type indexReader struct {
	pieces  pieceReader
	file    *file
	segment int
	index   index
}

// read returns a segment's index. Unless the file keeps it, it is lent until the next call.
func (r *indexReader) read(f *file, segment int) (*index, error) {
	if kept := f.indexes[segment].Load(); kept != nil {
		return kept, nil
	}
	if r.file == f && r.segment == segment {
		return &r.index, nil
	}
	r.file = nil
	pieces, into := &r.pieces, &r.index
	if f.keepsIndexes {
		pieces, into = new(pieceReader), new(index)
	}
	piece, err := pieces.read(f, f.segments.extent(segment))
	if err != nil {
		return nil, err
	}
	p := parser{rest: piece}
	into.filter, into.blocks = p.sized(), p.directory()
	switch {
	case p.isBroken || len(into.filter) < 8 || into.blocks.len() == 0:
		return nil, f.malformed()
	case !f.keepsIndexes:
		r.file, r.segment = f, segment
	case f.indexes[segment].CompareAndSwap(nil, into):
		f.tree.indexBytes.Add(int64(f.segments.extent(segment).length) + indexOverhead)
	}
	return into, nil
}

func (f *file) dropIndexes() {
	if !f.keepsIndexes {
		return
	}
	f.keepsIndexes = false
	for segment := range f.indexes {
		if f.indexes[segment].Swap(nil) != nil {
			f.tree.indexBytes.Add(-int64(f.segments.extent(segment).length) - indexOverhead)
		}
	}
}

func closeAll(files []*file) {
	for _, f := range files {
		f.dropIndexes()
		f.handle.Close()
	}
}

// eachTimer visits, in order of time and until told to stop, the blocks with an entry that expires at or after a time.
func (f *file) eachTimer(from int64, visit func(expiry int64, block int) bool) error {
	if err := f.open(); err != nil || f.timings.len() == 0 {
		return err
	}
	var pieces pieceReader
	// Pieces that begin at the time itself may follow one that ends with it.
	for i := f.timings.find(&Name{Position: Position{Period: max(from, Beginning+1) - 1}}); i < f.timings.len(); i++ {
		piece, err := pieces.read(f, f.timings.extent(i))
		if err != nil {
			return err
		}
		expiry := f.timings.position(i).Period
		for p := (parser{rest: piece}); len(p.rest) > 0; {
			expiry += int64(p.uvarint())
			block := p.uvarint()
			if p.isBroken || block>>blockBits >= uint64(f.segments.len()) {
				return f.malformed()
			}
			if expiry >= from && !visit(expiry, int(block)) {
				return nil
			}
		}
	}
	return nil
}
