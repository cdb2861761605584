// Package hugetest lets tests pass limits of gigabytes without using the memory.
package hugetest

import (
	"syscall"
	"testing"
)

// Bytes returns n zero bytes, with room to append a few. Only the pages that the test touches cost anything.
func Bytes(t testing.TB, n int) []byte {
	t.Helper()
	const spare, access = 4096, syscall.PROT_READ | syscall.PROT_WRITE
	data, err := syscall.Mmap(-1, 0, n+spare, access, syscall.MAP_ANON|syscall.MAP_PRIVATE)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := syscall.Munmap(data); err != nil {
			t.Error(err)
		}
	})
	return data[:n]
}
