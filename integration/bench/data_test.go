//go:build integration

package bench

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"lakehouse.example/ingest/integration/internal/rig"
)

const (
	totalEvents  = 10_000_000
	filesOfInput = 20
	eventSchema  = "id BIGINT, ts TIMESTAMP, store STRING, customer STRING, amount DECIMAL(10,2), quantity INT, " +
		"country STRING, device STRING, page STRING, promoted BOOLEAN"
	eventColumns = "{id: 'BIGINT', ts: 'TIMESTAMP', store: 'VARCHAR', customer: 'VARCHAR', " +
		"amount: 'DECIMAL(10,2)', quantity: 'INT', " +
		"country: 'VARCHAR', device: 'VARCHAR', page: 'VARCHAR', promoted: 'BOOLEAN'}"
)

// dataFolder returns a folder of input that write fills. With INGEST_BENCH_DATA set, it is kept there for the next
// time.
func dataFolder(t *testing.T, name string, write func(folder string)) string {
	root := os.Getenv("INGEST_BENCH_DATA")
	if root == "" {
		root = t.TempDir()
	}
	folder := filepath.Join(root, name)
	if _, err := os.Stat(folder); err != nil {
		rig.Must(t, os.MkdirAll(folder+".partial", 0o755))
		write(folder + ".partial")
		rig.Must(t, os.Rename(folder+".partial", folder))
	}
	return folder
}

// writeFiles calls appendRecord for each of so many records, which it spreads over files.
func writeFiles(t *testing.T, folder string, files, records int, appendRecord func(line []byte, n int) []byte) {
	writeFilesFrom(t, folder, files, func(number int) int { return records * number / files }, appendRecord)
}

// writeFilesFrom takes the number of each file's first record, and of the one after the last file's.
func writeFilesFrom(
	t *testing.T, folder string, files int, first func(number int) int, appendRecord func(line []byte, n int) []byte,
) {
	var line []byte
	for number := range files {
		file, err := os.Create(filepath.Join(folder, fmt.Sprintf("%03d.json", number)))
		rig.Must(t, err)
		buffered := bufio.NewWriter(file)
		for n, end := first(number), first(number+1); n < end; n++ {
			line = appendRecord(line[:0], n)
			_, _ = buffered.Write(line) // Flush reports the error.
		}
		rig.Must(t, errors.Join(buffered.Flush(), file.Sync(), file.Close()))
	}
}

// generatedEvents has ten fields in about 200 bytes, 2,000 to a second of event time and up to five seconds out of
// order.
func generatedEvents(t *testing.T, files, events int) string {
	random := rand.New(rand.NewPCG(1, 2))
	first := time.Date(2025, 3, 1, 0, 0, 0, 0, time.UTC)
	countries := []string{"DE", "FR", "US", "BR", "JP", "IN", "NG", "AU"}
	devices := []string{"android", "ios", "desktop", "tablet"}
	return dataFolder(t, fmt.Sprint("events-", events), func(folder string) {
		writeFiles(t, folder, files, events, func(line []byte, n int) []byte {
			at := first.Add(time.Duration(n/2+random.IntN(5000)) * time.Millisecond)
			return fmt.Appendf(line,
				`{"id":%d,"ts":"%s","store":"store-%d","customer":"customer-%d","amount":%d.%02d,"quantity":%d,`+
					`"country":"%s","device":"%s","page":"/products/%d","promoted":%t}`+"\n",
				n, at.Format("2006-01-02T15:04:05.000Z"), random.IntN(1000), random.IntN(1_000_000), random.IntN(500),
				random.IntN(100), 1+random.IntN(9),
				countries[random.IntN(len(countries))], devices[random.IntN(len(devices))], random.IntN(50_000),
				random.IntN(10) == 0)
		})
	})
}

// repeatedEdits is the day of Wikipedia edits again and again, a day later each time, to about the size of the
// generated events.
func repeatedEdits(t *testing.T) (folder string, records int) {
	const days = 140
	edits := rig.RealEvents(t, "wikipedia-edits")
	first := time.Date(2015, 9, 12, 0, 0, 0, 0, time.UTC)
	return dataFolder(t, "edits", func(folder string) {
		writeFiles(t, folder, filesOfInput, days*len(edits), func(line []byte, n int) []byte {
			day := first.AddDate(0, 0, n/len(edits)).Format(time.DateOnly)
			edit := bytes.Replace(edits[n%len(edits)], []byte("2015-09-12"), []byte(day), 1)
			return append(append(line, edit...), '\n')
		})
	}), days * len(edits)
}
