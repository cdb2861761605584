// Package admin has the commands around a job's runs: check, status and skew, which only look, and reset and
// backfill, which mend. Each works on a pipeline.Pipeline, as the driver does.
package admin
