// Package txlog reads and writes the transaction log of a Delta Lake table.
//
// A [Log] replays commits into a [Snapshot], which lists the table's files and
// never changes. [Log.Commit] adds a [Transaction] that was planned on some
// snapshot, and fails with [ErrConflict] if a commit since then has made the
// plan wrong. [Log.Checkpoint] and [Log.Clean] keep the log short.
//
// This package knows files, not rows. Package table reads and writes those.
// Times in actions are milliseconds since 1970.
//
// A location is a local path, or a URL with s3://, gs://, abfss:// or az://. S3's settings endpoint,
// region, path_style, role_arn, external_id and kms_key_id may follow an S3
// location as a query; the rest comes from the AWS SDK's usual sources.
package txlog
