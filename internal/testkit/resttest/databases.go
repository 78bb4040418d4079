package resttest

import (
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/paimonfs/paimonfs/internal/table/partition"
	"github.com/paimonfs/paimonfs/storage"
)

// Owner is the owner and author of everything.
const Owner = "tester"

// entity is what databases, tables and views have in common.
type entity struct {
	id, name string
	created  time.Time
}

func newEntity(name string) entity { return entity{uuid.NewString(), name, time.Now()} }

func (e *entity) describe(members object) object {
	at := e.created.UnixMilli()
	maps.Copy(members, object{"id": e.id, "owner": Owner, "createdAt": at, "createdBy": Owner, "updatedAt": at, "updatedBy": Owner})
	return members
}

type database struct {
	entity
	location  string
	tables    map[string]*table
	views     map[string]object
	functions map[string]object
}

// AddDatabase makes a database unless it exists. The other Add methods do so too.
func (s *Server) AddDatabase(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ensureDatabase(name)
}

func (s *Server) ensureDatabase(name string) *database {
	if s.databases[name] == nil {
		location := storage.Join(s.Location, partition.Escape(name)+".db")
		s.databases[name] = &database{newEntity(name), location, map[string]*table{}, map[string]object{}, map[string]object{}}
	}
	return s.databases[name]
}

func (s *Server) findDatabase(name string) (*database, error) {
	if db := s.databases[name]; db != nil {
		return db, nil
	}
	return nil, refuse(http.StatusNotFound, "DATABASE", "there is no database %s", name)
}

func (s *Server) listDatabases(c *call) (any, error) {
	return queryPage(s, c, "databases", slices.Sorted(maps.Keys(s.databases)))
}

func (s *Server) createDatabase(c *call) (any, error) {
	var request struct{ Name string }
	switch err := c.decode(&request); {
	case err != nil:
		return nil, err
	case request.Name == "":
		return nil, refuse(http.StatusBadRequest, "", "a database needs a name")
	case s.databases[request.Name] != nil:
		return nil, refuse(http.StatusConflict, "DATABASE", "database %s exists", request.Name)
	}
	s.ensureDatabase(request.Name)
	return nil, nil
}

func (s *Server) getDatabase(_ *call, db *database) (any, error) {
	return db.describe(object{"name": db.name, "location": db.location, "options": object{}}), nil
}

// dropDatabase takes the tables with it: the check for emptiness is the client's.
func (s *Server) dropDatabase(_ *call, db *database) (any, error) {
	delete(s.databases, db.name)
	return nil, nil
}

// AddView adds a view of one INT column.
func (s *Server) AddView(database, name, query string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	view := newEntity(name)
	s.ensureDatabase(database).views[name] = view.describe(object{"name": name, "schema": object{
		"fields": []object{{"id": 0, "name": "id", "type": "INT"}}, "query": query, "dialects": object{}, "options": object{},
	}})
}

func (s *Server) listViews(c *call, db *database) (any, error) {
	return queryPage(s, c, "views", slices.Sorted(maps.Keys(db.views)))
}

func (s *Server) listViewDetails(c *call, db *database) (any, error) {
	var details []object
	for _, name := range slices.Sorted(maps.Keys(db.views)) {
		details = append(details, db.views[name])
	}
	return queryPage(s, c, "viewDetails", details)
}

func (s *Server) getView(c *call, db *database) (any, error) {
	if view := db.views[c.names[1]]; view != nil {
		return view, nil
	}
	return nil, refuse(http.StatusNotFound, "VIEW", "there is no view %s", c.names[1])
}

// AddFunction adds a function with one definition, in SQL.
func (s *Server) AddFunction(database, name, definition string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	function := newEntity(name)
	s.ensureDatabase(database).functions[name] = function.describe(object{
		"name": name, "deterministic": true, "options": object{},
		"inputParams": []object{{"id": 0, "name": "x", "type": "INT"}}, "returnParams": []object{{"id": 0, "name": "y", "type": "INT"}},
		"definitions": object{"spark": object{"type": "sql", "definition": definition}},
	})
}

func (s *Server) listFunctions(c *call, db *database) (any, error) {
	return queryPage(s, c, "functions", slices.Sorted(maps.Keys(db.functions)))
}

func (s *Server) listFunctionDetails(c *call, db *database) (any, error) {
	var details []object
	for _, name := range slices.Sorted(maps.Keys(db.functions)) {
		details = append(details, db.functions[name])
	}
	return queryPage(s, c, "functionDetails", details)
}

func (s *Server) getFunction(c *call, db *database) (any, error) {
	if function := db.functions[c.names[1]]; function != nil {
		return function, nil
	}
	return nil, refuse(http.StatusNotFound, "FUNCTION", "there is no function %s", c.names[1])
}
