// Package keyindex finds the rows of a data file by key, without reading the file.
//
// An index is kept for each file, in a folder on the local disk that outlasts a run. Data files
// never change, so an index is never stale. It is only a cache: one that is missing or
// damaged, or that cannot be written, means that its file is read instead.
package keyindex

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/zeebo/xxh3"
)

const (
	// version is part of every folder's name, so that no release reads another's layout.
	version = "1"
	// Building an index costs a few scans, so a file gets one once it has had about as many.
	// A run that starts on an empty disk and writes a batch or two builds none.
	scansBeforeIndex = 4
	// fewestRows is where an index begins to be quicker than its file.
	fewestRows = 8192
	// mostBuilders bounds the memory that building takes.
	mostBuilders = 2
	// spareBytes is the room that is left to others on the disk.
	spareBytes = 1 << 30

	tidyEvery = time.Minute
	// abandonedAfter is when the indexes of a table that no job uses are deleted.
	abandonedAfter = 14 * 24 * time.Hour
)

// Digest stands for a key. An index keeps enough of it that two keys are confused less than once in 2^70 look-ups.
type Digest = xxh3.Uint128

// Cache holds the indexes of one table's files by one key. It is safe for concurrent use, also by several processes.
type Cache struct {
	dir      string
	seed     uint64
	builders atomic.Int32
	tidied   atomic.Int64
}

// File is a data file.
type File struct {
	// Name tells it from every other file of its table.
	Name string
	// Rows counts its rows, deleted ones included.
	Rows int64
}

// New returns a cache under root, and touches no disk. identity must change with the table and with how its keys
// are encoded. It also seeds the digests, so that whoever supplies keys cannot choose two with the same.
func New(root, identity string) *Cache {
	sum := sha256.Sum256([]byte(version + identity))
	return &Cache{dir: filepath.Join(root, hex.EncodeToString(sum[:16])), seed: binary.BigEndian.Uint64(sum[16:])}
}

// Digest returns that of an encoded key.
func (c *Cache) Digest(key []byte) Digest { return xxh3.Hash128Seed(key, c.seed) }

// Suits reports whether looking up so many keys is quicker than reading the file's.
func (f File) Suits(keys int) bool { return f.Rows >= fewestRows && int64(keys) <= f.Rows }

func (f File) stem() string {
	sum := sha256.Sum256([]byte(f.Name))
	return hex.EncodeToString(sum[:16])
}

func (c *Cache) path(f File, extension string) string {
	return filepath.Join(c.dir, f.stem()+"."+extension)
}

// Scanning notes that a file's keys are about to be read. If it is time for the file to have
// an index, it returns a builder, which must be given every key and then closed. Otherwise it returns nil.
func (c *Cache) Scanning(f File) *Builder {
	if c.countScan(f) <= scansBeforeIndex || !c.hasRoom(sizeFor(f.Rows)) {
		return nil
	}
	if c.builders.Add(1) <= mostBuilders {
		if out, err := os.CreateTemp(c.dir, f.stem()+".*.tmp"); err == nil {
			return &Builder{cache: c, file: f, out: out}
		}
	}
	c.builders.Add(-1)
	return nil
}

// countScan keeps the count as the length of a file, so that it adds up over runs.
func (c *Cache) countScan(f File) int64 {
	if os.MkdirAll(c.dir, 0o700) != nil {
		return 0
	}
	tally, err := os.OpenFile(c.path(f, "scans"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return 0
	}
	defer tally.Close()
	info, err := tally.Stat()
	if err != nil {
		return 0
	}
	if info.Size() < scansBeforeIndex {
		_, _ = tally.WriteString("|") // A scan that is not counted only delays the index.
	}
	return info.Size() + 1
}

func (c *Cache) hasRoom(bytes int64) bool {
	var disk syscall.Statfs_t
	return syscall.Statfs(c.dir, &disk) == nil && disk.Bavail*uint64(disk.Bsize) >= uint64(bytes+spareBytes)
}

// Tidy deletes, now and then, what is kept for any files but the table's live ones, and for abandoned tables.
func (c *Cache) Tidy(live func() []File) {
	now := time.Now()
	if now.Sub(time.Unix(c.tidied.Load(), 0)) < tidyEvery || os.Chtimes(c.dir, now, now) != nil {
		return
	}
	c.tidied.Store(now.Unix())
	kept := map[string]bool{}
	for _, f := range live() {
		kept[f.stem()] = true
	}
	removeEach(c.dir, func(name string, age time.Duration) bool {
		stem, _, _ := strings.Cut(name, ".")
		return !kept[stem] || strings.HasSuffix(name, ".tmp") && age > time.Hour
	})
	removeEach(filepath.Dir(c.dir), func(name string, age time.Duration) bool {
		_, err := hex.DecodeString(name)
		return err == nil && len(name) == len(filepath.Base(c.dir)) && age > abandonedAfter
	})
}

// removeEach leaves what it cannot remove to the next time.
func removeEach(dir string, isUnneeded func(name string, age time.Duration) bool) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && isUnneeded(entry.Name(), time.Since(info.ModTime())) {
			_ = os.RemoveAll(filepath.Join(dir, entry.Name()))
		}
	}
}
