package files_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/testkit/sourcetest"
)

func TestOnlyOtherBytesAreAChangeAndTheWarningComesOnce(t *testing.T) {
	type row struct {
		N int64 `parquet:"n"`
	}
	random := rand.New(rand.NewPCG(1, 2))
	many := make([]row, 300_000)
	for i := range many {
		many[i].N = random.Int64()
	}
	large := strings.Repeat(number(1)+strings.Repeat(" ", 1016)+"\n", 1500)
	for name, c := range map[string]struct{ format, content string }{
		"small": {"json", number(1)}, "in parts": {"json", large}, "in whole parts": {"json", large[:1<<20]},
		"streamed": {"text", large}, "compressed": {"json", gzipped(large)}, "binary": {"binary", large},
		"Parquet": {"parquet", parquetOf(t, row{1})}, "large Parquet": {"parquet", parquetOf(t, many...)},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFolder(t, spec.Source{Format: c.format})
			if c.format == "json" || c.format == "parquet" {
				f.Settings.Schema = numberSchema
			}
			f.Select = []string{}
			f.save("a", c.content).Next()
			wantChanged := func(content string, want ...string) {
				t.Helper()
				f.Restart()
				if got := f.save("a", content).Want().Changed; !slices.Equal(got, want) {
					t.Errorf("the changed files are %v, want %v", got, want)
				}
			}
			wantChanged(c.content)
			edited := []byte(c.content)
			edited[len(edited)-2] ^= 1
			wantChanged(string(edited), f.dir+"/a")
			wantChanged(c.content+"more", f.dir+"/a")
			wantChanged(c.content)
			if warnings := strings.Count(f.Log(), "changed after it was read"); warnings != 1 {
				t.Errorf("%d warnings:\n%s", warnings, f.Log())
			}
		})
	}
}

func TestAFolderThatIsGoneIsAnOutage(t *testing.T) {
	f := newFolder(t, spec.Source{Path: "in", Schema: numberSchema}).save("in/a", number(1))
	f.Want(number(1))
	here := filepath.Join(f.dir, "in")
	away := filepath.Join(f.dir, "away")
	if err := os.Rename(here, away); err != nil {
		t.Fatal(err)
	}
	for _, when := range []string{"while it is open", "when it is opened again"} {
		_, err := f.Try()
		if err == nil || failure.IsPermanent(err) || !strings.Contains(err.Error(), here+" was there") {
			t.Errorf("%s, the error is %v", when, err)
		}
	}
	if err := os.Rename(away, here); err != nil {
		t.Fatal(err)
	}
	f.save("in/b", number(2)).Want(number(2))
}

func TestStartSkipsTheOlderFilesForGood(t *testing.T) {
	third := spec.Text(time.Unix(1_700_000_003, 0).UTC().Format(time.RFC3339))
	for _, ordered := range []bool{false, true} {
		for start, want := range map[spec.Text][]string{third: {number(2)}, "latest": nil, "earliest": numbers(3)} {
			f := newFolder(t, spec.Source{Schema: numberSchema, Start: start, OrderedNames: ordered})
			f.save("0", number(0)).save("1", number(1)).save("2", number(2)).Want(want...)
			f.Restart()
			f.save("0", number(0))
			f.saved = -100
			if changed := f.save("3", number(3)).Want(number(3)).Changed; changed != nil {
				t.Errorf("from %s, %v changed", start, changed)
			}
		}
	}
	newFolder(t, spec.Source{Schema: numberSchema, Start: "20250301"}).Refuses("start is earliest, latest or a time")
}

func TestOnlyTheNamedFoldersAreListedAndRead(t *testing.T) {
	b := newBucket(t)
	for hour := range 1100 { // More than a page of a listing.
		b.put(fmt.Sprintf("dt=%d/hour=%d/a", hour/24, hour%24), "{}")
	}
	reader := b.reader("in/", false)
	reader.Settings.Schema = "dt INT, hour INT"
	reader.Settings.Folders = []string{"dt=3/hour=1/", "dt=2/hour=2[01]", "dt=2/hour=21"}
	if _, err := reader.Columns(); err != nil {
		t.Fatal(err)
	}
	before := b.Requests()
	rows := reader.Next().Rows
	slices.Sort(rows)
	want := []string{`{"dt":2,"hour":20}`, `{"dt":2,"hour":21}`, `{"dt":3,"hour":1}`}
	requests := b.Requests() - before
	if !slices.Equal(rows, want) || requests != 5 {
		t.Errorf("%d requests give %v; want two to list and three to read", requests, rows)
	}
}

func TestADamagedFileCanGoToTheRejects(t *testing.T) {
	type row struct {
		N int32 `parquet:"n"`
	}
	large := gzipped(strings.Join(numbers(3000), strings.Repeat(" ", 1000)+"\n"))
	flipped := []byte(large)
	flipped[len(flipped)-6] ^= 1
	for name, c := range map[string]struct {
		settings      spec.Source
		damaged, good string
		rows          int
	}{
		"cut short":      {spec.Source{Schema: numberSchema}, large[:len(large)-100], gzipped(number(0)), 1},
		"wrong checksum": {spec.Source{Schema: numberSchema}, string(flipped), large, 3000},
		"another kind":   {spec.Source{Schema: numberSchema}, "PK\x03\x04", number(0), 1},
		"newest Parquet": {spec.Source{Format: "parquet"}, parquetOf(t, row{})[:40], parquetOf(t, row{}), 1},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFolder(t, c.settings).save("good", c.good).save("bad", c.damaged)
			f.Refuses("/bad:", "on_damaged_file: reject")
			f.Settings.OnDamagedFile = "reject"
			f.wantOneReject(1, "none of it was read", numbers(c.rows)...)
			sourcetest.Mentions(t, f.Log(), "/bad")
			f.Restart()
			f.Want()
		})
	}
}
