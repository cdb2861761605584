// Package counts holds the process's counters of work that no batch reports.
// They are plain numbers, so that the Delta packages need no metrics library.
package counts

import "sync/atomic"

// S3 requests by kind, each retry included, and those of them that got no answer or a server's error.
var S3Reads, S3Lists, S3Writes, S3Deletes, S3Failures atomic.Int64

// Commits to Delta logs, and attempts that lost their version to another writer.
var DeltaCommits, DeltaConflicts atomic.Int64

// Automatic compactions that committed and that failed, and the files and bytes that they replaced.
var Compactions, FailedCompactions, CompactedFiles, CompactedBytes atomic.Int64
