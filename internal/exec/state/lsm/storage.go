package lsm

import "io"

// Storage holds files. It is this package's only way to I/O, and several trees may use it at once.
type Storage interface {
	// Create begins a file under a new name. A tentative one may well be merged away before its batch ends.
	Create(owner string, isTentative bool) (Draft, error)
	// Open returns a file of an earlier batch. It reads nothing yet.
	Open(file Info) Handle
}

// Draft is a file being written.
type Draft interface {
	io.Writer
	Name() string
	Finish() (Handle, error)
	Abort()
}

// Handle reads a file, from any number of goroutines.
type Handle interface {
	// Read fills piece from an offset with bytes that isSound accepts, from whichever copy of the file has them.
	Read(piece []byte, offset int64, isSound func([]byte) bool) error
	// Damaged returns the error for content that has the right checksum, and still makes no sense.
	Damaged(cause error) error
	// Close says that the tree needs the file no more.
	Close()
}
