package txlog

import (
	"encoding/json"
	"net/url"
	"strconv"
)

// Metadata describes a table. It replaces the metadata before it entirely.
type Metadata struct {
	ID               string            `json:"id"`
	Name             string            `json:"name,omitempty"`
	Description      string            `json:"description,omitempty"`
	SchemaString     string            `json:"schemaString"`
	PartitionColumns []string          `json:"partitionColumns"`
	Configuration    map[string]string `json:"configuration"`
	CreatedTime      int64             `json:"createdTime,omitempty"`
}

// storedMetadata adds the one format that Delta tables have.
type storedMetadata struct {
	Metadata
	Format struct {
		Provider string            `json:"provider"`
		Options  map[string]string `json:"options"`
	} `json:"format"`
}

func (m Metadata) stored() *storedMetadata {
	stored := &storedMetadata{Metadata: m}
	stored.Format.Provider, stored.Format.Options = "parquet", map[string]string{}
	stored.PartitionColumns = append([]string{}, m.PartitionColumns...)
	if m.Configuration == nil {
		stored.Configuration = map[string]string{}
	}
	return stored
}

// PartitionValues gives a file's value, as text, for each partition column. Null is "".
type PartitionValues map[string]string

// MarshalJSON writes null for "".
func (p PartitionValues) MarshalJSON() ([]byte, error) {
	values := make(map[string]*string, len(p))
	for name, value := range p {
		values[name] = nil
		if value != "" {
			values[name] = &value
		}
	}
	return json.Marshal(values)
}

// Key returns text that is equal for equal values.
func (p PartitionValues) Key() string {
	if len(p) == 0 {
		return ""
	}
	key, _ := p.MarshalJSON() // Strings always encode.
	return string(key)
}

// Add puts a data file in a table. Those of a Snapshot are shared: do not change them.
type Add struct {
	// Path is a URI, relative to the table or absolute.
	Path             string          `json:"path"`
	PartitionValues  PartitionValues `json:"partitionValues"`
	Size             int64           `json:"size"`
	ModificationTime int64           `json:"modificationTime"`
	// DataChange is false for a file that only holds rows which the table had already.
	DataChange bool `json:"dataChange"`
	// Stats is JSON, or empty.
	Stats                   string            `json:"stats,omitempty"`
	Tags                    map[string]string `json:"tags,omitempty"`
	DeletionVector          *DeletionVector   `json:"deletionVector,omitempty"`
	BaseRowID               *int64            `json:"baseRowId,omitempty"`
	DefaultRowCommitVersion *int64            `json:"defaultRowCommitVersion,omitempty"`
	ClusteringProvider      string            `json:"clusteringProvider,omitempty"`
}

// Remove takes a data file out of a table.
type Remove struct {
	Path              string `json:"path"`
	DeletionTimestamp int64  `json:"deletionTimestamp,omitempty"`
	DataChange        bool   `json:"dataChange"`
	// ExtendedFileMetadata promises PartitionValues and Size.
	ExtendedFileMetadata    bool            `json:"extendedFileMetadata"`
	PartitionValues         PartitionValues `json:"partitionValues"`
	Size                    int64           `json:"size"`
	DeletionVector          *DeletionVector `json:"deletionVector,omitempty"`
	BaseRowID               *int64          `json:"baseRowId,omitempty"`
	DefaultRowCommitVersion *int64          `json:"defaultRowCommitVersion,omitempty"`
}

// ChangeFile is a file of the change data feed. It holds rows of the table, and a last column, _change_type.
// If a commit has any, they describe all of its changes.
type ChangeFile struct {
	// Path is a URI, relative to the table or absolute.
	Path            string          `json:"path"`
	PartitionValues PartitionValues `json:"partitionValues"`
	Size            int64           `json:"size"`
	// DataChange is always false.
	DataChange bool `json:"dataChange"`
}

// DeletionVector says where to find the rows of a file that no longer count.
type DeletionVector struct {
	StorageType    string `json:"storageType"`
	PathOrInlineDV string `json:"pathOrInlineDv"`
	Offset         *int32 `json:"offset,omitempty"`
	SizeInBytes    int32  `json:"sizeInBytes"`
	Cardinality    int64  `json:"cardinality"`
}

// identity tells a file, with one deletion vector, from all others.
func identity(path string, deleted *DeletionVector) string {
	if decoded, err := url.PathUnescape(path); err == nil {
		path = decoded
	}
	if deleted != nil {
		path += "\x00" + deleted.StorageType + deleted.PathOrInlineDV
		if deleted.Offset != nil {
			path += "@" + strconv.Itoa(int(*deleted.Offset))
		}
	}
	return path
}

func (a *Add) identity() string    { return identity(a.Path, a.DeletionVector) }
func (r *Remove) identity() string { return identity(r.Path, r.DeletionVector) }

// Txn records how far one application has got, in the same commit as its data.
type Txn struct {
	AppID       string `json:"appId"`
	Version     int64  `json:"version"`
	LastUpdated int64  `json:"lastUpdated,omitempty"`
}

type domain struct {
	Domain        string `json:"domain"`
	Configuration string `json:"configuration"`
	Removed       bool   `json:"removed"`
}

// action is a row of a checkpoint. One of its fields is set.
type action struct {
	Txn      *Txn            `json:"txn,omitempty"`
	Add      *Add            `json:"add,omitempty"`
	Remove   *Remove         `json:"remove,omitempty"`
	Metadata *storedMetadata `json:"metaData,omitempty"`
	Protocol *Protocol       `json:"protocol,omitempty"`
	Domain   *domain         `json:"domainMetadata,omitempty"`
}

// sidecar names a file that holds some actions of a V2 checkpoint.
type sidecar struct {
	Path             string `json:"path"`
	SizeInBytes      int64  `json:"sizeInBytes"`
	ModificationTime int64  `json:"modificationTime"`
}

// entry is anything that the log may hold. Actions that it lacks are ignored.
type entry struct {
	action
	Sidecar *sidecar        `json:"sidecar,omitempty"`
	Change  *ChangeFile     `json:"cdc,omitempty"`
	Info    json.RawMessage `json:"commitInfo,omitempty"`
}
