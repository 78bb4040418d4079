package rest

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/catalog/rest/internal/wire"
	"github.com/paimonfs/paimonfs/internal/table/layout"
	"github.com/paimonfs/paimonfs/internal/table/options"
	"github.com/paimonfs/paimonfs/spec"
)

const (
	// schemaVersion is TableSchema.CURRENT_VERSION. A server spells out the
	// defaults of older ones.
	schemaVersion = 3
	// stateCostFactor is a state's memory for each byte of its JSON.
	stateCostFactor = 6
)

// tableReply is GetTableResponse.
type tableReply struct {
	audit
	ID, Name, Path string
	IsExternal     bool
	SchemaID       int64
	Schema         json.RawMessage
}

// state is what the server said of one branch of a table, at one time.
type state struct {
	id       string // the table's UUID
	info     catalog.TableInfo
	received time.Time

	schemaID  int64
	schema    *spec.Schema // nil if schemaErr is set
	schemaErr error
	options   map[string]string // nil if not even these could be read
	document  document          // the schema, for where storage has no file of it
}

func newState(name tableName, reply *tableReply, received time.Time) *state {
	s := &state{id: reply.ID, received: received, schemaID: reply.SchemaID, info: catalog.TableInfo{
		ID: name.Identifier, Branch: name.branch, Location: reply.Path, External: reply.IsExternal,
		Owner: reply.Owner, CreatedBy: reply.CreatedBy, UpdatedBy: reply.UpdatedBy,
		CreatedAt: timeOf(reply.CreatedAt), UpdatedAt: timeOf(reply.UpdatedAt),
	}}
	content := reply.Schema
	schema, err := convertSchema(reply)
	if err == nil {
		content, err = json.Marshal(schema)
	}
	s.document = newDocument(catalog.SchemaDocument, strconv.FormatInt(reply.SchemaID, 10), content, reply.modTime())
	if err != nil {
		s.schemaErr = &catalog.MetadataError{Location: "the REST catalog, for table " + name.String(), Err: err}
		var partial struct{ Options map[string]string }
		if json.Unmarshal(reply.Schema, &partial) == nil {
			s.options = partial.Options
		}
		return s
	}
	s.schema, s.options = schema, schema.Options

	// Java's RESTCatalog shows these as options.
	for key, value := range map[string]string{
		"path": reply.Path, "branch": name.branch, "owner": reply.Owner, "createdBy": reply.CreatedBy, "updatedBy": reply.UpdatedBy,
	} {
		if value != "" {
			s.options[key] = value
		}
	}
	for key, millis := range map[string]int64{"createdAt": reply.CreatedAt, "updatedAt": reply.UpdatedAt} {
		if millis > 0 {
			s.options[key] = strconv.FormatInt(millis, 10)
		}
	}
	return s
}

func convertSchema(reply *tableReply) (*spec.Schema, error) {
	schema := &spec.Schema{}
	if err := wire.Decode(reply.Schema, schema); err != nil {
		return nil, err
	}
	// A default here could turn a keyed table into a heap of versions.
	if schema.PartitionKeys == nil || schema.PrimaryKeys == nil || schema.Options == nil {
		return nil, errors.New("the schema lacks partitionKeys, primaryKeys or options")
	}
	if err := schema.Validate(); err != nil {
		return nil, err
	}
	schema.Version, schema.ID, schema.TimeMillis = schemaVersion, reply.SchemaID, max(reply.CreatedAt, reply.UpdatedAt)
	schema.HighestFieldID = -1
	seen := map[int]bool{}
	for _, id := range appendFieldIDs(nil, &spec.DataType{Fields: schema.Fields}) {
		if seen[id] {
			return nil, fmt.Errorf("field id %d appears twice", id)
		}
		if seen[id] = true; id < layout.FirstSystemFieldID {
			schema.HighestFieldID = max(schema.HighestFieldID, id)
		}
	}
	return schema, nil
}

func appendFieldIDs(ids []int, t *spec.DataType) []int {
	if t == nil {
		return ids
	}
	for _, f := range t.Fields {
		ids = appendFieldIDs(append(ids, f.ID), f.Type)
	}
	for _, part := range []*spec.DataType{t.Element, t.Key, t.Value} {
		ids = appendFieldIDs(ids, part)
	}
	return ids
}

// optionsOnly returns a schema from which to read options, even if the server's did not parse.
func (s *state) optionsOnly() *spec.Schema {
	return &spec.Schema{Version: schemaVersion, Options: s.options}
}

func (s *state) hasSnapshots() bool { return options.HasSnapshots(s.optionsOnly()) }
