package resttest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/table/partition"
	"github.com/paimonfs/paimonfs/spec"
	"github.com/paimonfs/paimonfs/storage"
)

// Table is a table to add to the server.
type Table struct {
	Location string
	// Schema is for format and object tables. Without it, the schemas are those
	// in Location.
	Schema   *spec.Schema
	Options  map[string]string // laid over the schema's own
	External bool
}

type table struct {
	entity
	Table
	db         *database
	made       bool                   // by CreateTable, so a drop removes its files
	partitions map[string]*partitions // by branch
	auth       QueryAuth
}

// branch is one branch of a table; main has no name.
type branch struct {
	*table
	branchName string
}

func (b branch) dir(segments ...string) string {
	dir := b.Location
	if b.branchName != "" {
		dir = storage.Join(dir, "branch", "branch-"+b.branchName)
	}
	return storage.Join(dir, segments...)
}

// AddTable registers a table, in place of any of that name.
func (s *Server) AddTable(database, name string, t Table) {
	s.mu.Lock()
	defer s.mu.Unlock()
	t.Options = maps.Clone(t.Options)
	s.ensureDatabase(database).add(name, t)
}

func (db *database) add(name string, t Table) *table {
	db.tables[name] = &table{entity: newEntity(name), Table: t, db: db, partitions: map[string]*partitions{}}
	return db.tables[name]
}

// AddWarehouse registers every DB.db/TABLE directory of a filesystem catalog.
func (s *Server) AddWarehouse(location string) {
	s.t.Helper()
	databases, err := s.store.List(context.Background(), location)
	s.must(err)
	for _, db := range databases {
		name, ok := strings.CutSuffix(db.Name, ".db")
		if !ok || !db.IsDir {
			continue
		}
		s.AddDatabase(name)
		tables, err := s.store.List(context.Background(), storage.Join(location, db.Name))
		s.must(err)
		for _, t := range tables {
			if t.IsDir {
				s.AddTable(name, t.Name, Table{Location: storage.Join(location, db.Name, t.Name)})
			}
		}
	}
}

// change edits a table, and turns on the option that makes clients notice.
func (s *Server) change(database, name, option string, edit func(branch)) {
	s.t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	b, err := s.findBranch(context.Background(), database, name)
	s.must(err)
	if b.Options == nil {
		b.Options = map[string]string{}
	}
	b.Options[option] = "true"
	edit(b)
}

func (s *Server) findBranch(ctx context.Context, database, object string) (branch, error) {
	db, err := s.findDatabase(database)
	if err != nil {
		return branch{}, err
	}
	name, branchName, _ := strings.Cut(object, "$branch_")
	b := branch{db.tables[name], branchName}
	if b.table != nil && branchName != "" {
		if _, err = s.store.Stat(ctx, b.dir()); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return branch{}, err
		}
	}
	if b.table == nil || err != nil {
		return branch{}, refuse(http.StatusNotFound, "TABLE", "there is no table %s.%s", database, object)
	}
	return b, nil
}

// schemaJSON is a schema as the protocol has it. Its fields pass through unparsed.
type schemaJSON struct {
	Fields        json.RawMessage   `json:"fields"`
	PartitionKeys []string          `json:"partitionKeys"`
	PrimaryKeys   []string          `json:"primaryKeys"`
	Options       map[string]string `json:"options"`
	Comment       *string           `json:"comment,omitempty"`
}

func (s *Server) schema(ctx context.Context, b branch) (schema schemaJSON, id int64, err error) {
	var data []byte
	if b.Schema != nil {
		data, err = json.Marshal(b.Schema)
	} else if id, data, err = s.readLatest(ctx, b.dir("schema"), "schema-"); err == nil && data == nil {
		err = fmt.Errorf("table %s has no schema", b.name)
	}
	if err != nil {
		return schema, 0, err
	}
	file := struct {
		schemaJSON
		Version int
	}{Version: 1}
	if err := json.Unmarshal(data, &file); err != nil {
		return schema, 0, err
	}
	schema = schemaJSON{file.Fields, append([]string{}, file.PartitionKeys...), append([]string{}, file.PrimaryKeys...), map[string]string{}, file.Comment}
	// Java makes the defaults of older versions explicit when it reads them.
	if b.Schema == nil && file.Version <= 1 {
		schema.Options["bucket"] = "1"
	}
	if b.Schema == nil && file.Version <= 2 {
		schema.Options["file.format"] = "orc"
	}
	maps.Copy(schema.Options, file.Options)
	maps.Copy(schema.Options, b.Options)
	return schema, id, nil
}

func (s *Server) getTable(c *call, b branch) (any, error) {
	schema, id, err := s.schema(c.ctx, b)
	name := b.name
	if b.branchName != "" {
		name += "$branch_" + b.branchName
	}
	return b.describe(object{
		"database": b.db.name, "name": name, "path": b.Location, "isExternal": b.External, "schemaId": id, "schema": schema,
	}), err
}

func (s *Server) listTables(c *call, db *database) (any, error) {
	return queryPage(s, c, "tables", slices.Sorted(maps.Keys(db.tables)))
}

func (s *Server) listTableDetails(c *call, db *database) (any, error) {
	var details []any
	for _, name := range slices.Sorted(maps.Keys(db.tables)) {
		detail, err := s.getTable(c, branch{table: db.tables[name]})
		if err != nil {
			return nil, err
		}
		details = append(details, detail)
	}
	return queryPage(s, c, "tableDetails", details)
}

func (s *Server) createTable(c *call, db *database) (any, error) {
	var request struct {
		Identifier catalog.Identifier
		Schema     schemaJSON
	}
	if err := c.decode(&request); err != nil {
		return nil, err
	}
	name, given := request.Identifier.Object, request.Schema
	schema := &spec.Schema{
		Version: 3, PartitionKeys: given.PartitionKeys, PrimaryKeys: given.PrimaryKeys, Options: given.Options,
		Comment: *cmp.Or(given.Comment, new(string)), TimeMillis: time.Now().UnixMilli(),
	}
	if err := cmp.Or(json.Unmarshal(given.Fields, &schema.Fields), schema.Validate()); err != nil {
		return nil, refuse(http.StatusBadRequest, "", "bad schema: %v", err)
	}
	switch {
	case name == "" || request.Identifier.Database != db.name:
		return nil, refuse(http.StatusBadRequest, "", "bad identifier")
	case given.PartitionKeys == nil || given.PrimaryKeys == nil || given.Options == nil:
		return nil, refuse(http.StatusBadRequest, "", "the schema lacks its keys or options")
	case db.tables[name] != nil || db.views[name] != nil:
		return nil, refuse(http.StatusConflict, "TABLE", "table %s exists", name)
	}
	schema.HighestFieldID = highestFieldID(&spec.DataType{Fields: schema.Fields})

	t := db.add(name, Table{Location: given.Options["path"], External: given.Options["path"] != ""})
	if t.made = !t.External; t.made {
		// As on hosted catalogs, a table's directory does not follow from its name.
		t.Location = storage.Join(db.location, partition.Escape(name)+"-"+t.id[:8])
	}
	var err error
	if kind := given.Options["type"]; kind == "format-table" || kind == "object-table" {
		t.Schema, err = schema, s.store.Mkdir(c.ctx, t.Location)
	} else {
		err = s.publishJSON(c.ctx, storage.Join(t.Location, "schema", "schema-0"), schema)
	}
	if err != nil {
		delete(db.tables, name)
	}
	return nil, err
}

func highestFieldID(t *spec.DataType) int {
	if t == nil {
		return -1
	}
	highest := max(highestFieldID(t.Element), highestFieldID(t.Key), highestFieldID(t.Value))
	for _, f := range t.Fields {
		highest = max(highest, f.ID, highestFieldID(f.Type))
	}
	return highest
}

// alterTable takes any option: what a table can bear is for the client to know.
func (s *Server) alterTable(c *call, b branch) (any, error) {
	var request struct {
		Changes []struct {
			Action, Key, Value, Comment string
			FieldNames                  []string
			DataType                    *spec.DataType
		}
	}
	if err := c.decode(&request); err != nil {
		return nil, err
	}
	old, id, err := s.schema(c.ctx, b)
	if err != nil {
		return nil, err
	}
	next := &spec.Schema{
		Version: 3, ID: id + 1, PartitionKeys: old.PartitionKeys, PrimaryKeys: old.PrimaryKeys, Options: old.Options,
		Comment: *cmp.Or(old.Comment, new(string)), TimeMillis: time.Now().UnixMilli(),
	}
	if err := json.Unmarshal(old.Fields, &next.Fields); err != nil {
		return nil, err
	}
	next.HighestFieldID = highestFieldID(&spec.DataType{Fields: next.Fields})
	for _, change := range request.Changes {
		switch {
		case change.Action == "setOption":
			next.Options[change.Key] = change.Value
		case change.Action == "addColumn" && len(change.FieldNames) == 1 && change.DataType != nil:
			if _, found := next.Field(change.FieldNames[0]); found {
				return nil, refuse(http.StatusConflict, "COLUMN", "column %s exists", change.FieldNames[0])
			}
			added := []spec.Field{{Name: change.FieldNames[0], Type: change.DataType, Description: change.Comment}}
			numberFields(&spec.DataType{Fields: added}, &next.HighestFieldID)
			next.Fields = append(next.Fields, added...)
		default:
			return nil, refuse(http.StatusBadRequest, "", "bad change %q", change.Action)
		}
	}
	if b.Schema != nil {
		b.Schema = next
		return nil, nil
	}
	return nil, s.publishJSON(c.ctx, b.dir("schema", numbered("schema-", next.ID)), next)
}

func numberFields(t *spec.DataType, highest *int) {
	if t == nil {
		return
	}
	for i := range t.Fields {
		*highest++
		t.Fields[i].ID = *highest
		numberFields(t.Fields[i].Type, highest)
	}
	for _, part := range []*spec.DataType{t.Element, t.Key, t.Value} {
		numberFields(part, highest)
	}
}

func (s *Server) dropTable(c *call, b branch) (any, error) {
	delete(b.db.tables, b.name)
	if b.made {
		return nil, s.store.Remove(c.ctx, b.Location)
	}
	return nil, nil
}

func (s *Server) renameTable(c *call) (any, error) {
	var request struct{ Source, Destination catalog.Identifier }
	if err := c.decode(&request); err != nil {
		return nil, err
	}
	b, err := s.findBranch(c.ctx, request.Source.Database, request.Source.Object)
	if err != nil {
		return nil, err
	}
	db, err := s.findDatabase(request.Destination.Database)
	if err != nil {
		return nil, err
	}
	name := request.Destination.Object
	if db.tables[name] != nil {
		return nil, refuse(http.StatusConflict, "TABLE", "table %s exists", name)
	}
	delete(b.db.tables, b.name)
	b.db, b.name, db.tables[name] = db, name, b.table
	return nil, nil
}
