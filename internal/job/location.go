package job

import "lakehouse.example/ingest/internal/storage"

// Location joins a path and the settings that reach it into what storage.Open takes.
func Location(path string, s3 *S3) string {
	if s3 == nil {
		return path
	}
	return storage.WithSettings(path, storage.S3Settings(*s3))
}
