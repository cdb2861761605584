package delta

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"lakehouse.example/ingest/compaction"
	"lakehouse.example/ingest/internal/format/datafile"
	"lakehouse.example/ingest/internal/format/deltaschema"
	"lakehouse.example/ingest/internal/report/counts"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/sinks/sink"
	"lakehouse.example/ingest/txlog"
)

const (
	// Cleaning the log and vacuuming each list a folder, so a run does them seldom.
	cleanEvery, vacuumEvery = time.Hour, 6 * time.Hour
	// mostRounds bounds the compaction between two looks at the log's other needs, and at the end of a run.
	mostRounds = 6
	// longestPause is the most commits that pass between tries at a task which keeps failing.
	longestPause = 1000
)

// upkeep compacts, checkpoints, cleans and vacuums beside the job, one thing at a
// time. It starts with the first commit, decides from the table, and only warns.
type upkeep struct {
	log    *txlog.Log
	logger *slog.Logger
	tasks  []*task

	options compaction.Options
	// planned is the version at which compaction last found nothing to do.
	planned int64
	// contested is set when a compaction has lost to a commit. The next one then holds gate, which keeps the job's own
	// merges out.
	contested, merges bool
	gate              chan struct{}

	start     func()
	stop      context.CancelFunc
	woken     chan struct{}
	done      chan struct{}
	started   atomic.Bool
	finishing atomic.Bool
}

type task struct {
	name string
	run  func(context.Context) error
	// due, unless nil, says whether there is work. every is the least time between two runs.
	due   func() bool
	every time.Duration

	last time.Time
	// After a failure the task waits for the table to reach retryAt, twice as far each time.
	pause, retryAt int64
}

func newUpkeep(ctx context.Context, log *txlog.Log, config sink.Config) *upkeep {
	settings := config.Settings
	u := &upkeep{
		log: log, logger: cmp.Or(config.Log, slog.Default()).With("table", log.String()), planned: -longestPause,
		merges: len(settings.Key) > 0,
		options: compaction.Options{
			TargetFileSize: int64(settings.TargetFileSize), Compression: settings.Compression,
			Clustering: compaction.ClusterBy(settings.ClusterBy...),
		},
		gate: make(chan struct{}, 1), woken: make(chan struct{}, 1), done: make(chan struct{}),
	}
	if settings.AutoCompact {
		u.tasks = append(u.tasks, &task{name: "compaction", run: u.compact, due: u.mayNeedCompaction})
	}
	// Only a new checkpoint can free more of the log.
	checkpointed := false
	hasCheckpointed := func() bool { return checkpointed }
	u.tasks = append(u.tasks,
		&task{name: "log checkpoint", due: log.CheckpointDue, run: func(ctx context.Context) error {
			err := log.Checkpoint(ctx)
			checkpointed = checkpointed || err == nil
			return err
		}},
		&task{name: "log clean-up", every: cleanEvery, due: hasCheckpointed, run: func(ctx context.Context) error {
			_, err := log.Clean(ctx)
			checkpointed = err != nil
			return err
		}})
	if settings.AutoVacuum {
		u.tasks = append(u.tasks, &task{name: "vacuum", every: vacuumEvery, run: u.vacuum})
	}
	// The work outlives the call that opened the sink.
	ctx, u.stop = context.WithCancel(context.WithoutCancel(ctx))
	u.start = sync.OnceFunc(func() {
		u.started.Store(true)
		go u.work(ctx)
	})
	return u
}

// wake says that the table has a new commit.
func (u *upkeep) wake() {
	u.start()
	select {
	case u.woken <- struct{}{}:
	default:
	}
}

// admit waits until a commit may go ahead.
func (u *upkeep) admit(ctx context.Context) (release func(), err error) {
	select {
	case u.gate <- struct{}{}:
		return func() { <-u.gate }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// finish does what is still due, unless ctx ends first.
func (u *upkeep) finish(ctx context.Context) {
	defer u.stop()
	if !u.started.Load() || u.finishing.Swap(true) {
		return
	}
	if ctx.Err() != nil {
		u.stop()
	}
	defer context.AfterFunc(ctx, u.stop)()
	u.wake()
	<-u.done
}

func (u *upkeep) work(ctx context.Context) {
	defer close(u.done)
	for last := false; !last; {
		select {
		case <-u.woken:
		case <-ctx.Done():
			return
		}
		last = u.finishing.Load()
		for _, t := range u.tasks {
			u.try(ctx, t)
		}
	}
}

func (u *upkeep) try(ctx context.Context, t *task) {
	isTooSoon := u.log.Head().Version() < t.retryAt || time.Since(t.last) < t.every
	if ctx.Err() != nil || isTooSoon || t.due != nil && !t.due() {
		return
	}
	if err := t.run(ctx); err == nil {
		t.last, t.pause = time.Now(), 0
	} else if ctx.Err() == nil {
		t.pause = min(max(1, 2*t.pause), longestPause)
		t.retryAt = u.log.Head().Version() + t.pause
		u.logger.Warn(t.name+" failed, and will be tried again; the job goes on", "error", err)
	}
}

// mayNeedCompaction spaces out the plans for a large table, since each looks at every file.
func (u *upkeep) mayNeedCompaction() bool {
	const filesPerCommit = 1000
	head := u.log.Head()
	return u.finishing.Load() || head.Version()-u.planned > min(int64(head.FileCount()/filesPerCommit), 100)
}

func (u *upkeep) compact(ctx context.Context) error {
	for range mostRounds {
		version := u.log.Head().Version()
		result, err := u.compactOnce(ctx)
		u.report(result, err != nil && ctx.Err() == nil)
		u.contested = result.Conflicts > 0
		if err != nil {
			return err
		}
		if result == (compaction.Result{}) {
			u.planned = version
			return nil
		}
	}
	u.wake()
	return nil
}

func (u *upkeep) report(result compaction.Result, failed bool) {
	if failed {
		counts.FailedCompactions.Add(1)
	}
	if result.FilesRemoved > 0 {
		counts.Compactions.Add(1)
		counts.CompactedFiles.Add(int64(result.FilesRemoved))
		counts.CompactedBytes.Add(result.BytesRemoved)
		u.logger.Debug("compacted", "files", result.FilesRemoved, "into", result.FilesAdded, "bytes", result.BytesAdded)
	}
}

func (u *upkeep) compactOnce(ctx context.Context) (compaction.Result, error) {
	if u.contested && u.merges {
		release, err := u.admit(ctx)
		if err != nil {
			return compaction.Result{}, err
		}
		defer release()
	}
	return compaction.Compact(ctx, u.log, u.options)
}

// checkClusterBy looks among the table's columns and the output's, which the table may be about to gain.
func checkClusterBy(config sink.Config, head *txlog.Snapshot) error {
	settings, metadata := config.Settings, head.Metadata()
	if len(settings.ClusterBy) == 0 {
		return nil
	}
	if !settings.AutoCompact {
		return failure.Settingf("cluster_by", "it is compaction that clusters files, but auto_compact is false; "+
			"remove one of the two, or run `ingest table optimize --cluster-by` yourself")
	}
	fields, partitions := config.Columns, settings.PartitionBy
	if head.Exists() && !config.OverwriteSchema {
		stored, err := deltaschema.Parse(metadata.SchemaString)
		if err != nil {
			return failure.Permanent(err)
		}
		fields, partitions = slices.Concat(fields, stored), metadata.PartitionColumns
	}
	layout, err := deltaschema.NewLayout(deltaschema.Format(fields), partitions, nil)
	if err == nil {
		_, err = datafile.NewOrder(layout, settings.ClusterBy)
	}
	if err != nil {
		return failure.Settingf("cluster_by", "cluster_by: %w", err)
	}
	return nil
}

func (u *upkeep) vacuum(ctx context.Context) error {
	result, err := compaction.Vacuum(ctx, u.log, compaction.VacuumOptions{})
	if err == nil && len(result.Files) > 0 {
		u.logger.Info("vacuumed", "files", len(result.Files), "bytes", result.Bytes)
	}
	return err
}
