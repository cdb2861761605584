package jsonscan_test

import (
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"lakehouse.example/ingest/internal/format/jsonscan"
	"lakehouse.example/ingest/internal/value/column"
)

// TestNothingIsReadPastThePadding ends each record's padding at memory that faults when read.
func TestNothingIsReadPastThePadding(t *testing.T) {
	size := 2 * os.Getpagesize()
	memory, err := unix.Mmap(-1, 0, 2*size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = unix.Munmap(memory) })
	if err := unix.Mprotect(memory[size:], unix.PROT_NONE); err != nil {
		t.Fatal(err)
	}
	fields := parseSchema(t, runSchema)
	text := randomRecords(rand.New(rand.NewPCG(3, 4)), 40) + "\n" + `{"s":"` + strings.Repeat(",", 1500) + `"}`
	for line := range strings.SplitSeq(text, "\n") {
		for cut := len(line); cut >= 0; cut-- {
			scanner := newScanner(fields, fields)
			columns := column.NewAll(fields)
			_ = scanner.Append(columns, 0, []byte(line)) // It learns the keys.
			column.ResetAll(columns)
			record := memory[size-jsonscan.Padding-cut : size-jsonscan.Padding : size]
			copy(record[:cap(record)], line[:cut]+"\n"+strings.Repeat("1", jsonscan.Padding))
			taken := scanner.AppendRun(columns, 0, [][]byte{record})
			err := scanner.Append(columns, taken, record)
			if taken > 0 && err != nil {
				t.Fatalf("%s is taken in a run, and alone gives: %v", record, err)
			}
		}
	}
}
