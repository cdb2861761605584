// Package checkpoint keeps a job's progress in a folder or under an S3 prefix.
//
//	metadata       the format version and the job's name
//	runs/E         one for each run; the highest owns the job
//	failure        why a run last failed, for people to read
//	offsets/N      batch N is decided: its generation, state files and what to publish
//	commits/N      batch N is in the sinks
//	state/N-…      state written by an attempt at batch N
//	staged/N-…     output that waits for batch N to be published
//
// A file under runs or offsets is created only if absent and never changes, so
// of two runs that try the same batch, one decides it. Every file is
// checksummed. The package does not look inside a batch's content or its state.
package checkpoint
