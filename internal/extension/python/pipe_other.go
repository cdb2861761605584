//go:build !linux

package python

import "os"

func widen(...*os.File) {}
