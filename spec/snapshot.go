package spec

import (
	"encoding/json"
	"errors"
)

// Snapshot is one commit: the content of a snapshot/snapshot-<id> or tag file.
// Ids are reused after a rollback, so an id alone does not identify content.
type Snapshot struct {
	Version                   int               `json:"version,omitempty"`
	UUID                      string            `json:"uuid,omitempty"`
	ID                        int64             `json:"id"`
	SchemaID                  int64             `json:"schemaId"`
	BaseManifestList          string            `json:"baseManifestList"`
	BaseManifestListSize      int64             `json:"baseManifestListSize,omitempty"` // 0 if unknown, as are the other sizes
	DeltaManifestList         string            `json:"deltaManifestList"`
	DeltaManifestListSize     int64             `json:"deltaManifestListSize,omitempty"`
	ChangelogManifestList     string            `json:"changelogManifestList,omitempty"`
	ChangelogManifestListSize int64             `json:"changelogManifestListSize,omitempty"`
	IndexManifest             string            `json:"indexManifest,omitempty"`
	CommitUser                string            `json:"commitUser"`
	CommitIdentifier          int64             `json:"commitIdentifier"`
	CommitKind                string            `json:"commitKind"` // APPEND, COMPACT, OVERWRITE or ANALYZE
	TimeMillis                int64             `json:"timeMillis"`
	TotalRecordCount          *int64            `json:"totalRecordCount,omitempty"` // records in files, which is not a row count
	DeltaRecordCount          *int64            `json:"deltaRecordCount,omitempty"`
	ChangelogRecordCount      *int64            `json:"changelogRecordCount,omitempty"`
	Watermark                 *int64            `json:"watermark,omitempty"`
	Statistics                string            `json:"statistics,omitempty"`
	Properties                map[string]string `json:"properties,omitempty"`
	NextRowID                 *int64            `json:"nextRowId,omitempty"`
}

// ParseSnapshot reads a snapshot or tag file.
func ParseSnapshot(data []byte) (*Snapshot, error) {
	s := &Snapshot{ID: -1, SchemaID: -1}
	if err := json.Unmarshal(data, s); err != nil {
		return nil, err
	}
	if s.ID < 0 || s.SchemaID < 0 || s.BaseManifestList == "" || s.DeltaManifestList == "" {
		return nil, errors.New("the snapshot lacks its id, schemaId or manifest lists")
	}
	return s, nil
}
