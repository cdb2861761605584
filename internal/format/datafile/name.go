package datafile

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"path"
	"regexp"
	"strconv"
	"strings"
	"time"

	"lakehouse.example/ingest/txlog"
)

// CommitWindow is how long after it began a write without a mark may still commit.
// Vacuum leaves such a write's files alone for twice as long, whatever the retention.
const CommitWindow = 12 * time.Hour

// NewStem returns the start of the names of one write's files. It tells vacuum
// whose they are: batch mark of a stream, or a write that has no stream.
func NewStem(stream string, mark txlog.Mark) string {
	unique := strings.ToLower(rand.Text()[:16])
	if stream == "" {
		return "part-ingest-" + unique
	}
	return fmt.Sprintf("part-%s-g%d-b%010d-%s", streamTag(stream), mark.Generation, mark.Batch, unique)
}

func streamTag(stream string) string {
	sum := sha256.Sum256([]byte(stream))
	return fmt.Sprintf("%x", sum[:8])
}

var markedName = regexp.MustCompile(`^part-([0-9a-f]{16})-g(\d+)-b(\d{10,})-`)

// Pending returns a test of whether a file that s knows nothing of may yet be committed.
func Pending(s *txlog.Snapshot) func(name string, age time.Duration) bool {
	marks := map[string]txlog.Mark{}
	for _, stream := range s.Streams() {
		marks[streamTag(stream)] = s.Mark(stream)
	}
	return func(name string, age time.Duration) bool {
		name = path.Base(name)
		parts := markedName.FindStringSubmatch(name)
		if parts == nil {
			// The protocol fixes the name of a deletion vector's file, so it cannot say whose it is.
			isOurs := strings.HasPrefix(name, "part-ingest-") || strings.HasPrefix(name, vectorPrefix)
			return isOurs && age < 2*CommitWindow
		}
		generation, _ := strconv.ParseInt(parts[2], 10, 64) // Digits that overflow give the largest number.
		batch, _ := strconv.ParseInt(parts[3], 10, 64)
		mark, marked := marks[parts[1]]
		return !marked || generation > mark.Generation || generation == mark.Generation && batch > mark.Batch
	}
}

var extensions = map[string]string{"": ".snappy", "snappy": ".snappy", "zstd": ".zstd", "gzip": ".gz"}

func (f *Folder) fileName(stem string, partition txlog.PartitionValues, format Format) string {
	// Values are read from the log, so one that is too long for a folder's name can be cut.
	const longestValue = 120
	if f.isStaging {
		return stem + ".staged"
	}
	// Change files get no partition folders, as delta-rs does not undo the escapes in their paths.
	folder := cmp.Or(f.prefix, f.partitionFolder(partition, longestValue))
	return folder + stem + extensions[format.Compression] + ".parquet"
}

// partitionFolder returns the folders of a partition, each followed by a slash, with values cut at longest.
func (f *Folder) partitionFolder(values txlog.PartitionValues, longest int) string {
	var folder strings.Builder
	for _, place := range f.Partitions {
		name := f.Physical[place].Name
		value := escape(values[name], inFolderName)
		if value == "" {
			value = "__HIVE_DEFAULT_PARTITION__"
		}
		fmt.Fprintf(&folder, "%s=%s/", escape(name, inFolderName),
			strings.ToValidUTF8(value[:min(len(value), longest)], ""))
	}
	return folder.String()
}

func inFolderName(c byte) bool {
	return c >= ' ' && strings.IndexByte("\"#%'*/:=?\\{[]^\x7f", c) < 0
}

func inURI(c byte) bool {
	return c >= '0' && c <= '9' || c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z' || strings.IndexByte("-_.~/=", c) >= 0
}

func escape(text string, allowed func(byte) bool) string {
	var escaped []byte
	for _, c := range []byte(text) {
		if allowed(c) {
			escaped = append(escaped, c)
		} else {
			escaped = fmt.Appendf(escaped, "%%%02X", c)
		}
	}
	return string(escaped)
}
