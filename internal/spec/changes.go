package spec

// Changes is the changes section of a source, which makes it a table whose rows change.
type Changes struct {
	// Format is empty where each record is a whole row, which DeleteWhen may mark as gone.
	Format     string   `key:"format" one_of:"debezium delta"`
	Key        []string `key:"key"`
	SequenceBy string   `key:"sequence_by"`
	DeleteWhen string   `key:"delete_when"`

	// The rest is for Debezium.
	Tombstones       string            `key:"tombstones" one_of:"delete ignore"`
	DecimalHandling  string            `key:"decimal_handling" one_of:"precise string"`
	TimeUnits        map[string]string `key:"time_units"`
	UnavailableValue string            `key:"unavailable_value"`
}

// The values of Changes.Format.
const (
	DebeziumChanges = "debezium"
	DeltaChanges    = "delta"
)

// HasFormat reports whether there are changes, in the given format.
func (c *Changes) HasFormat(format string) bool { return c != nil && c.Format == format }

// The metadata columns of a source whose changes have a Format. Whoever reads them also reads the whole key.
const (
	// ChangeType is a STRING: Upserted, Snapshotted, Deleted, Tombstoned or Truncated.
	ChangeType = "_change_type"
	// ChangePosition is a BINARY, or null if unknown: the place in the database's log.
	// bytes.Compare orders those of one key, though several may be equal.
	ChangePosition = "_change_position"
	// ChangeTime is a TIMESTAMP, or null if unknown: when the change was committed.
	ChangeTime = "_change_time"
	// ChangeUnchanged is an ARRAY<STRING>, or null if there are none: the wanted columns that are null in this row
	// because the database did not send their unchanged value. Only Debezium has it.
	ChangeUnchanged = "_change_unchanged"
	// ChangeOldKey is a STRUCT of the key's columns, in the order of Changes.Key: the key that a row had before,
	// on the upsert and the delete that give it a new one. It is null on any other. Only Debezium has it.
	ChangeOldKey = "_change_old_key"
)

// The values of ChangeType.
const (
	// Upserted has the whole row.
	Upserted = "upsert"
	// Snapshotted is Upserted for a row that was read from the table and not from its log. It is no older than its
	// position, but changes that were not yet committed then may follow it with lower ones.
	Snapshotted = "snapshot"
	// Deleted has the key. The other columns are null from Debezium, and the row's last values from a Delta table.
	Deleted = "delete"
	// Tombstoned is like Deleted. It follows a delete in Kafka, and is all that compaction leaves of one.
	Tombstoned = "tombstone"
	// Truncated removes every row, and has null for all columns.
	Truncated = "truncate"
)
