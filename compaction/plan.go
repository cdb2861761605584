package compaction

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"lakehouse.example/ingest/internal/format/datafile"
	"lakehouse.example/ingest/internal/format/deltaschema"
	"lakehouse.example/ingest/txlog"
)

const (
	// fanIn is how many files of one tier are merged.
	fanIn = 10
	// A file is in the tier of one up to tierRatio times its size. That is under
	// fanIn, so that a merged file rises a tier even though it saves some bytes.
	tierRatio = 6
	// A partition is settled when the table has had settleTime of later writes elsewhere.
	// No more files are coming, so any two of a tier are merged.
	settleTime = 24 * time.Hour
	// A file is rewritten once one row in purgeRatio is deleted, so an update costs about three copied rows in the end.
	// With under fewestPurged, it can wait to be merged.
	purgeRatio, fewestPurged = 4, 1000
	// A round is one commit. It stops at so many files, or at so many times the target size.
	roundFiles, roundTargets = 10_000, 8
)

// group is files of one partition, oldest first.
type group []*txlog.Add

func (g group) size() (size int64) {
	for _, file := range g {
		size += file.Size
	}
	return size
}

// byPartition returns the chosen files of each partition.
func byPartition(s *txlog.Snapshot, chosen func(*txlog.Add) bool) (partitions []group) {
	found := map[string]group{}
	var key string
	var previous txlog.PartitionValues
	for file := range s.Files() {
		if !chosen(file) {
			continue
		}
		if !maps.Equal(file.PartitionValues, previous) {
			key, previous = file.PartitionValues.Key(), file.PartitionValues
		}
		found[key] = append(found[key], file)
	}
	for _, key := range slices.Sorted(maps.Keys(found)) {
		slices.SortStableFunc(found[key], func(a, b *txlog.Add) int {
			return cmp.Compare(a.ModificationTime, b.ModificationTime)
		})
		partitions = append(partitions, found[key])
	}
	return partitions
}

// tieredGroups returns the merges of small files that are due.
func tieredGroups(s *txlog.Snapshot, target int64) (due []group) {
	partitions := byPartition(s, func(file *txlog.Add) bool {
		return file.Size < target/2 && !datafile.IsClustered(file)
	})
	newest := newestOf(partitions)
	for _, files := range partitions {
		due = append(due, dueRuns(files, target, leastFor(files, newest))...)
	}
	return due
}

func newestOf(partitions []group) (newest int64) {
	for _, files := range partitions {
		newest = max(newest, files[len(files)-1].ModificationTime)
	}
	return newest
}

// leastFor returns how many files of one tier a partition needs for a merge.
func leastFor(partition group, newest int64) int {
	if newest-partition[len(partition)-1].ModificationTime > settleTime.Milliseconds() {
		return 2
	}
	return fanIn
}

func dueRuns(files group, target int64, least int) (due []group) {
	for len(files) >= 2 {
		tier := files[:tierLength(files)]
		due, files = append(due, pack(tier, target, least)...), files[len(tier):]
	}
	return due
}

// isWorthPurging reports whether so many of a file's rows are deleted that it is due for a rewrite on its own.
func isWorthPurging(file *txlog.Add) bool {
	if file.DeletionVector == nil || file.DeletionVector.Cardinality < fewestPurged {
		return false
	}
	rows, _ := deltaschema.Rows(file.Stats)
	return file.DeletionVector.Cardinality*purgeRatio >= rows
}

// purges returns, each as its own group, the chosen files that are in none of some others.
func purges(s *txlog.Snapshot, others []group, chosen func(*txlog.Add) bool) (groups []group) {
	taken := map[*txlog.Add]bool{}
	for _, file := range slices.Concat(others...) {
		taken[file] = true
	}
	for file := range s.Files() {
		if chosen(file) && !taken[file] {
			groups = append(groups, group{file})
		}
	}
	return groups
}

// tierLength returns how many files, from the oldest, make the top tier: all up
// to the last one that is about as large as the largest. Smaller files between
// them come along, since only neighbours are merged.
func tierLength(files group) int {
	largest := slices.MaxFunc(files, func(a, b *txlog.Add) int { return cmp.Compare(a.Size, b.Size) })
	length := len(files)
	for files[length-1] != largest && files[length-1].Size < largest.Size/tierRatio {
		length--
	}
	return length
}

// pack cuts files into runs that each fill a file. The last run, which does not, needs least files.
func pack(files group, target int64, least int) (runs []group) {
	start, size := 0, int64(0)
	for i, file := range files {
		if i > start && (size+file.Size > target || i-start == roundFiles) {
			runs, start, size = append(runs, files[start:i]), i, 0
		}
		size += file.Size
	}
	if len(files)-start >= least {
		runs = append(runs, files[start:])
	}
	return runs
}

func hasVector(file *txlog.Add) bool { return file.DeletionVector != nil }

// allGroups returns every merge that leaves fewer files.
func allGroups(s *txlog.Snapshot, target int64) (groups []group) {
	needsRewrite := func(file *txlog.Add) bool {
		return (file.Size < target/2 || hasVector(file)) && !datafile.IsClustered(file)
	}
	for _, files := range byPartition(s, needsRewrite) {
		groups = append(groups, pack(files, target, 1)...)
	}
	return slices.DeleteFunc(groups, func(g group) bool { return len(g) == 1 })
}

// firstRound returns as many of tasks as one commit takes.
func firstRound(tasks []task, target int64) []task {
	files, size := 0, int64(0)
	for i, t := range tasks {
		files, size = files+len(t.files), size+t.files.size()
		if files >= roundFiles || size/roundTargets >= max(target, 1<<20) {
			return tasks[:i+1]
		}
	}
	return tasks
}
