package compaction

import (
	"cmp"
	"maps"
	"slices"
	"time"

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

// tieredGroups returns the merges that are due.
func tieredGroups(s *txlog.Snapshot, target int64) (due []group) {
	// Merging files that another engine has clustered would undo its work.
	partitions := byPartition(s, func(file *txlog.Add) bool {
		return file.Size < target/2 && file.ClusteringProvider == ""
	})
	var newest int64
	for _, files := range partitions {
		newest = max(newest, files[len(files)-1].ModificationTime)
	}
	for _, files := range partitions {
		least := fanIn
		if newest-files[len(files)-1].ModificationTime > settleTime.Milliseconds() {
			least = 2
		}
		for len(files) >= 2 {
			tier := files[:tierLength(files)]
			due, files = append(due, pack(tier, target, least)...), files[len(tier):]
		}
	}
	return due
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

// allGroups returns every merge that leaves fewer files, or fewer deleted rows.
func allGroups(s *txlog.Snapshot, target int64) (groups []group) {
	needsRewrite := func(file *txlog.Add) bool { return file.Size < target/2 || file.DeletionVector != nil }
	for _, files := range byPartition(s, needsRewrite) {
		groups = append(groups, pack(files, target, 1)...)
	}
	return slices.DeleteFunc(groups, func(g group) bool { return len(g) == 1 && g[0].DeletionVector == nil })
}

// firstRound returns as many of groups as one commit takes.
func firstRound(groups []group, target int64) []group {
	files, size := 0, int64(0)
	for i, g := range groups {
		files, size = files+len(g), size+g.size()
		if files >= roundFiles || size/roundTargets >= max(target, 1<<20) {
			return groups[:i+1]
		}
	}
	return groups
}
