package sink

// Contents describe the rows of a Span. See sinks.Contents.
type Contents struct {
	Rows, Total, Undated int64
	Sum                  int64
	HasSum               bool
	Edited, EditedBefore int64
	HasHistory           bool
}
