package stream_test

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"lakehouse.example/ingest/internal/storage"
	"lakehouse.example/ingest/internal/testkit/randomjob"
	"lakehouse.example/ingest/internal/testkit/storagetest"
	"lakehouse.example/ingest/stream"
	"lakehouse.example/ingest/table"
)

var (
	pipelineDraws = flag.Uint64("pipelines", 120, "how many pipelines to compare with the model")
	firstPipeline = flag.Uint64("pipelines.from", 0, "the first pipeline's seed")
)

func eachSeed(t *testing.T, count uint64, test func(*testing.T, *rand.Rand)) {
	for seed := *firstPipeline; seed < *firstPipeline+count; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			test(t, rand.New(rand.NewPCG(seed, 0)))
		})
	}
}

func TestPipelinesAgreeWithANestedLoopModel(t *testing.T) {
	eachSeed(t, *pipelineDraws, func(t *testing.T, random *rand.Rand) {
		drawn := randomjob.Draw(random, randomjob.Options{Queries: 1, MostSteps: 3, MostFiles: 8})
		play(t, random, drawn, drawArrivals(random, drawn), drawn.Queries...)
	})
}

func TestEachOutputIsAsInAJobOfItsOwn(t *testing.T) {
	eachSeed(t, *pipelineDraws/5, func(t *testing.T, random *rand.Rand) {
		drawn := randomjob.Draw(random, randomjob.Options{Queries: 2 + random.IntN(3), MostSteps: 2, MostFiles: 6})
		arrivals := drawArrivals(random, drawn)
		together := play(t, random, drawn, arrivals, drawn.Queries...)
		for _, q := range drawn.Queries {
			alone := play(t, random, drawn, arrivals, q)
			if diff := cmp.Diff(alone[q.Name], together[q.Name]); diff != "" {
				t.Fatalf("%s%s (-alone +together):\n%s", drawn.File("", drawn.Queries...), q.Name, diff)
			}
		}
	})
}

func TestTheOrderOfRowsDoesNotDependOnTheWorkers(t *testing.T) {
	eachSeed(t, *pipelineDraws/10, func(t *testing.T, random *rand.Rand) {
		var drawn *randomjob.Job
		var query randomjob.Query
		for isTimed := false; !isTimed; {
			drawn = randomjob.Draw(random, randomjob.Options{Queries: 1, MostSteps: 2, MostFiles: 3})
			query, isTimed = drawn.Queries[0].ShowingOrder()
		}
		text, arrivals := drawn.File("s3://", query), drawArrivals(random, drawn)
		linesWith := func(workers int) []string {
			store := storage.NewMemory()
			ctx := storagetest.Serve(t.Context(), store)
			for _, files := range arrivals {
				putFiles(ctx, t, store, files, manyBlocks)
			}
			options := stream.RunOptions{
				AvailableNow: true, Finalize: true, Parallelism: workers, Log: slog.New(slog.DiscardHandler),
			}
			if err := loadJob(t, text).Run(ctx, options); err != nil {
				t.Fatalf("%s%v", text, err)
			}
			return readColumn(ctx, t, "s3://out/"+query.Name, "line")
		}
		if diff := cmp.Diff(linesWith(1), linesWith(2+random.IntN(4))); diff != "" {
			t.Errorf("%s(-one worker +several):\n%s", text, diff)
		}
	})
}

// manyBlocks is a padding with which a few records fill a block, so that several workers share a file.
const manyBlocks = 200_000

// arrival holds the files, by their paths, that come before one run.
type arrival map[string][]randomjob.Record

func drawArrivals(random *rand.Rand, drawn *randomjob.Job) []arrival {
	arrivals := make([]arrival, 1+random.IntN(5))
	for i := range arrivals {
		arrivals[i] = arrival{}
	}
	for _, source := range drawn.Sources {
		var runs []int
		for range source.Files {
			runs = append(runs, random.IntN(len(arrivals)))
		}
		slices.Sort(runs)
		for i, file := range source.Files {
			arrivals[runs[i]][fmt.Sprintf("in/%s/%03d.json", source.Name, i)] = file
		}
	}
	return arrivals
}

// outcome is what became of one output.
type outcome struct {
	// AfterRuns holds its rows after each run.
	AfterRuns [][]string
	History   randomjob.History
	Watermark int64
	Late      int64
}

// playing follows a job's batches.
type playing struct {
	t        *testing.T
	drawn    *randomjob.Job
	queries  []randomjob.Query
	outcomes map[string]*outcome
	// read counts each source's records.
	read map[string]int64
}

// play runs a new process for each arrival, and one more to finalize. It compares each output with the model.
func play(
	t *testing.T, random *rand.Rand, drawn *randomjob.Job, arrivals []arrival, queries ...randomjob.Query,
) map[string]*outcome {
	p := &playing{t: t, drawn: drawn, queries: queries, outcomes: map[string]*outcome{}, read: map[string]int64{}}
	for _, q := range queries {
		history := randomjob.History{Watermarks: map[string]int64{}, Rejected: map[string]bool{}}
		p.outcomes[q.Name] = &outcome{History: history, Watermark: math.MinInt64}
	}
	text, store := drawn.File("s3://", queries...), storage.NewMemory()
	job := loadJob(t, text)
	ctx := storagetest.Serve(t.Context(), store)
	padding := pick(random, 0, 0, 0, 0, 0, 0, 0, 0, 0, manyBlocks)
	for i, files := range append(slices.Clone(arrivals), nil) {
		putFiles(ctx, t, store, files, padding)
		options := stream.RunOptions{
			AvailableNow: true, Finalize: i == len(arrivals), Parallelism: 1 + random.IntN(4),
			Log: slog.New(slog.DiscardHandler),
		}
		if !options.Finalize {
			options.Observer.Batch = p.observe
		}
		if err := job.Run(ctx, options); err != nil {
			t.Fatalf("%srun %d: %v", text, i, err)
		}
		for name, o := range p.outcomes {
			o.AfterRuns = append(o.AfterRuns, readColumn(ctx, t, "s3://out/"+name, "line"))
		}
	}
	p.readRejects(ctx)
	for _, q := range queries {
		if problem := p.compare(q); problem != "" {
			t.Fatalf("%s%s: %s", text, q.Name, problem)
		}
	}
	return p.outcomes
}

func putFiles(ctx context.Context, t *testing.T, store storage.Store, files arrival, padding int) {
	for _, path := range slices.Sorted(maps.Keys(files)) {
		var content []byte
		for _, record := range files[path] {
			content = append(content, record.JSON(padding)...)
		}
		if err := store.Put(ctx, path, content); err != nil {
			t.Fatal(err)
		}
	}
}

// observe notes the watermark that each record of a batch met.
func (p *playing) observe(batch stream.Progress) {
	for _, progress := range batch.Outputs {
		o := p.outcomes[progress.Name]
		q := p.queries[slices.IndexFunc(p.queries, func(q randomjob.Query) bool { return q.Name == progress.Name })]
		for _, source := range batch.Sources {
			if !q.Reads(source.Name) {
				continue
			}
			for _, record := range p.recordsOf(source.Name)[p.read[source.Name]:][:source.NumInputRows] {
				o.History.Watermarks[record.ID] = o.Watermark
			}
		}
		if watermark, err := time.Parse(time.RFC3339, progress.Watermark); err == nil {
			o.Watermark = watermark.UnixMicro()
		}
		if most := p.mostWatermark(q); o.Watermark > most {
			p.t.Errorf("batch %d: the watermark of %s is %d, past %d", batch.BatchID, q.Name, o.Watermark, most)
		}
		o.Late += progress.Rows.Late
	}
	for _, source := range batch.Sources {
		p.read[source.Name] += source.NumInputRows
	}
}

func (p *playing) recordsOf(name string) []randomjob.Record {
	index := slices.IndexFunc(p.drawn.Sources, func(s randomjob.Source) bool { return s.Name == name })
	return slices.Concat(p.drawn.Sources[index].Files...)
}

// mostWatermark is what the records so far allow. It is less if a condition hides some from the watermark.
func (p *playing) mostWatermark(q randomjob.Query) int64 {
	least := int64(math.MaxInt64)
	for _, source := range p.drawn.Sources {
		own := int64(math.MinInt64)
		for _, record := range p.recordsOf(source.Name)[:p.read[source.Name]] {
			own = max(own, record.Time-source.DelaySeconds*time.Second.Microseconds())
		}
		if q.Reads(source.Name) {
			least = min(least, own)
		}
	}
	return least
}

func (p *playing) readRejects(ctx context.Context) {
	if len(readColumn(ctx, p.t, "s3://rejects", "reason")) == 0 {
		return
	}
	opened, err := table.Open(ctx, "s3://rejects", nil)
	if err != nil {
		p.t.Fatal(err)
	}
	scan, err := opened.Scan(ctx, table.ScanOptions{Columns: []string{"output", "reason", "record"}})
	if err != nil {
		p.t.Fatal(err)
	}
	for batch, err := range scan.Batches(ctx) {
		if err != nil {
			p.t.Fatal(err)
		}
		for row := range int(batch.NumRows()) {
			var record struct{ ID string }
			err := json.Unmarshal(batch.Column(2).(*array.Binary).Value(row), &record)
			rejected := p.outcomes[batch.Column(0).ValueStr(row)].History.Rejected
			if err != nil || rejected[record.ID] || batch.Column(1).ValueStr(row) != "late" {
				p.t.Errorf("the reject %q is damaged, there twice, or not late", record.ID)
			}
			rejected[record.ID] = true
		}
	}
}

// compare says how an output differs from the model, if it does.
func (p *playing) compare(q randomjob.Query) (problem string) {
	o := p.outcomes[q.Name]
	early, final := o.AfterRuns[len(o.AfterRuns)-2], o.AfterRuns[len(o.AfterRuns)-1]
	want := p.drawn.WithoutLate(q, o.History)
	if diff := cmp.Diff(want.Texts(), final, cmpopts.EquateEmpty()); diff != "" {
		return "rows (-model +engine):\n" + diff
	}
	if diff := cmp.Diff(p.drawn.WithoutRejected(q, o.History).Texts(), final, cmpopts.EquateEmpty()); diff != "" {
		return "a record is lost, and not rejected (-model +engine):\n" + diff
	}
	for id := range o.History.Rejected {
		if !want.Late[id] {
			return id + " is rejected, and was not late"
		}
	}
	if o.Late != int64(len(o.History.Rejected)) {
		return fmt.Sprintf("%d records are counted as late, and %d rejected", o.Late, len(o.History.Rejected))
	}
	for _, line := range want.Lines {
		if line.Due <= o.Watermark && !slices.Contains(early, line.Text) {
			return fmt.Sprintf("%s was still held back at the watermark %d", line.Text, o.Watermark)
		}
	}
	return ""
}
