package compaction

import (
	"slices"

	"lakehouse.example/ingest/internal/format/datafile"
	"lakehouse.example/ingest/txlog"
)

// Files that were clustered together are a cube, and a filter on one key reads one file of each cube. Making a
// cube takes a temporary file of its size, so that is bounded. Beside a job it is bounded more, to be quick.
const largestCube, largestDueCube = 16 << 30, 2 << 30

// cubesOf stands in for each cube among some files with one large file. A file that is in none is its own.
func cubesOf(files group, order *datafile.Order) (cubes group, members map[*txlog.Add]group) {
	members, byID := map[*txlog.Add]group{}, map[string]*txlog.Add{}
	for _, file := range files {
		id := order.CubeOf(file)
		cube := byID[id]
		if cube == nil || id == "" {
			cube = &txlog.Add{ModificationTime: file.ModificationTime}
			cubes, byID[id] = append(cubes, cube), cube
		}
		cube.Size, members[cube] = cube.Size+file.Size, append(members[cube], file)
	}
	return cubes, members
}

func filesOf(cubes group, members map[*txlog.Add]group) (files group) {
	for _, cube := range cubes {
		files = append(files, members[cube]...)
	}
	return files
}

func mayRecluster(file *txlog.Add) bool { return file.ClusteringProvider == "" }

// dueCubes merges cubes by tiers, as tieredGroups does files.
func dueCubes(s *txlog.Snapshot, order *datafile.Order) (due []group) {
	partitions := byPartition(s, mayRecluster)
	newest := newestOf(partitions)
	for _, files := range partitions {
		cubes, members := cubesOf(files, order)
		cubes = slices.DeleteFunc(cubes, func(cube *txlog.Add) bool { return cube.Size >= largestDueCube/2 })
		for _, run := range dueRuns(cubes, largestDueCube, leastFor(files, newest)) {
			due = append(due, filesOf(run, members))
		}
	}
	return due
}

// suits is false for a cube that was made for a much smaller or larger target.
func suits(cube group, target int64) bool {
	const leeway = 4
	isTooLarge := func(file *txlog.Add) bool { return file.Size/leeway > target }
	return int64(len(cube)) <= leeway*cube.size()/target+1 && !slices.ContainsFunc(cube, isTooLarge)
}

// allCubes returns the merges after which each partition is as few cubes as it can be.
func allCubes(s *txlog.Snapshot, order *datafile.Order, target int64) (groups []group) {
	for _, files := range byPartition(s, mayRecluster) {
		cubes, members := cubesOf(files, order)
		isClustered := func(cube *txlog.Add) bool {
			return order.CubeOf(members[cube][0]) != "" && suits(members[cube], target)
		}
		cubes = slices.DeleteFunc(cubes, func(cube *txlog.Add) bool {
			return isClustered(cube) && cube.Size >= largestCube/2
		})
		for _, run := range pack(cubes, largestCube, 1) {
			if len(run) > 1 || !isClustered(run[0]) {
				groups = append(groups, filesOf(run, members))
			}
		}
	}
	return groups
}
