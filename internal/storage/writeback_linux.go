package storage

import (
	"os"

	"golang.org/x/sys/unix"
)

// startWriteback has the disk begin on a file's pages, so that the sync finds less to wait for.
func startWriteback(file *os.File) {
	// Only the sync makes anything durable, and it reports any error.
	_ = unix.SyncFileRange(int(file.Fd()), 0, 0, unix.SYNC_FILE_RANGE_WRITE)
}
