// Command ingest runs streaming Spark SQL jobs into Delta Lake and databases, exactly once.
package main

import (
	"lakehouse.example/ingest/stream"
	"lakehouse.example/ingest/stream/command"
)

func main() { command.Main(stream.Extensions{}) }
