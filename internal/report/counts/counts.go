// Package counts holds the process's counters of work that no batch reports.
// They are plain numbers, so that the Delta packages need no metrics library.
package counts

import "sync/atomic"

// S3 requests by kind, each retry included, and those of them that got no answer or a server's error.
var (
	S3Reads    atomic.Int64
	S3Lists    atomic.Int64
	S3Writes   atomic.Int64
	S3Deletes  atomic.Int64
	S3Failures atomic.Int64
)

// Commits to Delta logs, and attempts that lost their version to another writer.
var (
	DeltaCommits   atomic.Int64
	DeltaConflicts atomic.Int64
)

// Automatic compactions that committed and that failed, and the files and bytes that they replaced.
var (
	Compactions       atomic.Int64
	FailedCompactions atomic.Int64
	CompactedFiles    atomic.Int64
	CompactedBytes    atomic.Int64
)
