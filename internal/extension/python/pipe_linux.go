package python

import (
	"os"

	"golang.org/x/sys/unix"
)

// widen lets a pipe take a whole chunk of rows, which spares both sides from waking for each 64 KB.
func widen(pipes ...*os.File) {
	const size = 1 << 20
	for _, pipe := range pipes {
		if raw, err := pipe.SyscallConn(); err == nil {
			// A pipe that stays narrow is only slower.
			_ = raw.Control(func(descriptor uintptr) { _, _ = unix.FcntlInt(descriptor, unix.F_SETPIPE_SZ, size) })
		}
	}
}
