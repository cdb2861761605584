// Package driver runs a job. It is the only place that knows the order of a batch:
//
//	plan      each source picks a range, and each output's watermark is fixed
//	compute   workers decode and process the ranges' blocks; then steps give out what has closed
//	stage     output, rejects and state changes are written under unique names
//	decide    offsets/N is created, only if absent
//	publish   the outputs and then the rejects commit, each with the batch's mark
//	commit    commits/N holds the progress report
//
// A crash before decide leaves unseen files, and the next run plans afresh. A
// crash after it makes the next run publish exactly what was staged: a sink
// that holds the batch's mark already is left alone. Nothing is computed twice
// for one decided batch, so an edited query or input cannot split it.
//
// While there is a backlog, a batch is decided and published beside the compute
// of the next, which is decided only after it has committed.
//
// Errors are handled as crashes are. A run drops its sources, state and sinks,
// and opens them again from the checkpoint, so recovery has one path.
package driver
