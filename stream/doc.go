// Package stream loads, checks and runs jobs, and mends what they wrote. It does what the ingest command does.
//
// A job is a YAML file. [Load] reads one, and [Job.Run] runs it from its checkpoint. The reports that come back
// have the JSON that the command prints.
package stream
