package resttest

import (
	"net/http"
	"net/url"
	"strings"
)

// Route is a method and a path below /v1/{prefix}/, with a star for each name.
type Route string

// The routes that the server has. AnyRoute stands for all of them in a fault.
const (
	AnyRoute Route = "any"

	GetConfig          Route = "GET config"
	ListDatabases      Route = "GET databases"
	CreateDatabase     Route = "POST databases"
	GetDatabase        Route = "GET databases/*"
	DropDatabase       Route = "DELETE databases/*"
	ListTables         Route = "GET databases/*/tables"
	ListTableDetails   Route = "GET databases/*/table-details"
	CreateTable        Route = "POST databases/*/tables"
	GetTable           Route = "GET databases/*/tables/*"
	DropTable          Route = "DELETE databases/*/tables/*"
	AlterTable         Route = "POST databases/*/tables/*"
	RenameTable        Route = "POST tables/rename"
	LatestSnapshot     Route = "GET databases/*/tables/*/snapshot"
	ListSnapshots      Route = "GET databases/*/tables/*/snapshots"
	GetSnapshot        Route = "GET databases/*/tables/*/snapshots/*"
	Commit             Route = "POST databases/*/tables/*/commit"
	ListPartitions     Route = "GET databases/*/tables/*/partitions"
	PartitionsByNames  Route = "POST databases/*/tables/*/partitions/list-by-names"
	PartitionsByFilter Route = "POST databases/*/tables/*/partitions/list-by-filter"
	ListTags           Route = "GET databases/*/tables/*/tags"
	GetTag             Route = "GET databases/*/tables/*/tags/*"
	CreateTag          Route = "POST databases/*/tables/*/tags"
	DeleteTag          Route = "DELETE databases/*/tables/*/tags/*"
	ListBranches       Route = "GET databases/*/tables/*/branches"
	CreateBranch       Route = "POST databases/*/tables/*/branches"
	DeleteBranch       Route = "DELETE databases/*/tables/*/branches/*"
	ListConsumers      Route = "GET databases/*/tables/*/consumers"
	GetDataToken       Route = "GET databases/*/tables/*/token"
	AuthorizeQuery     Route = "POST databases/*/tables/*/auth"
	ListViews          Route = "GET databases/*/views"
	ListViewDetails    Route = "GET databases/*/view-details"
	GetView            Route = "GET databases/*/views/*"

	ListFunctions       Route = "GET databases/*/functions"
	ListFunctionDetails Route = "GET databases/*/function-details"
	GetFunction         Route = "GET databases/*/functions/*"
)

// OptionalRoutes are those that a client can do without.
var OptionalRoutes = []Route{
	ListTableDetails, LatestSnapshot, ListSnapshots, GetSnapshot, ListPartitions, PartitionsByNames, PartitionsByFilter,
	ListTags, GetTag, ListBranches, ListConsumers, ListViews, ListViewDetails, GetView, ListFunctions, ListFunctionDetails, GetFunction,
}

type handler func(*Server, *call) (any, error)

var handlers = map[Route]handler{
	GetConfig:           (*Server).getConfig,
	ListDatabases:       (*Server).listDatabases,
	CreateDatabase:      (*Server).createDatabase,
	RenameTable:         (*Server).renameTable,
	GetDatabase:         onDatabase((*Server).getDatabase),
	DropDatabase:        onDatabase((*Server).dropDatabase),
	ListTables:          onDatabase((*Server).listTables),
	ListTableDetails:    onDatabase((*Server).listTableDetails),
	CreateTable:         onDatabase((*Server).createTable),
	ListViews:           onDatabase((*Server).listViews),
	ListViewDetails:     onDatabase((*Server).listViewDetails),
	GetView:             onDatabase((*Server).getView),
	ListFunctions:       onDatabase((*Server).listFunctions),
	ListFunctionDetails: onDatabase((*Server).listFunctionDetails),
	GetFunction:         onDatabase((*Server).getFunction),
	AlterTable:          onBranch((*Server).alterTable),
	DeleteTag:           onBranch((*Server).deleteTag),
	DeleteBranch:        onBranch((*Server).deleteBranch),
	GetTable:            onBranch((*Server).getTable),
	DropTable:           onBranch((*Server).dropTable),
	LatestSnapshot:      onBranch((*Server).latestSnapshot),
	ListSnapshots:       onBranch((*Server).listSnapshots),
	GetSnapshot:         onBranch((*Server).getSnapshot),
	Commit:              onBranch((*Server).commit),
	ListPartitions:      onBranch((*Server).listPartitions),
	PartitionsByNames:   onBranch((*Server).partitionsByNames),
	PartitionsByFilter:  onBranch((*Server).partitionsByFilter),
	ListTags:            onBranch((*Server).listTags),
	GetTag:              onBranch((*Server).getTag),
	CreateTag:           onBranch((*Server).createTag),
	ListBranches:        onBranch((*Server).listBranches),
	CreateBranch:        onBranch((*Server).createBranch),
	ListConsumers:       onBranch((*Server).listConsumers),
	GetDataToken:        onBranch((*Server).getDataToken),
	AuthorizeQuery:      onBranch((*Server).authorizeQuery),
}

func onDatabase(handle func(*Server, *call, *database) (any, error)) handler {
	return func(s *Server, c *call) (any, error) {
		db, err := s.findDatabase(c.names[0])
		if err != nil {
			return nil, err
		}
		return handle(s, c, db)
	}
}

func onBranch(handle func(*Server, *call, branch) (any, error)) handler {
	return func(s *Server, c *call) (any, error) {
		b, err := s.findBranch(c.ctx, c.names[0], c.names[1])
		if err != nil {
			return nil, err
		}
		return handle(s, c, b)
	}
}

// findRoute decodes each segment as a form value, as Java's server does.
func findRoute(r *http.Request) (Route, []string) {
	path, _, _ := strings.Cut(r.RequestURI, "?")
	segments := strings.Split(path, "/")
	for i, segment := range segments {
		segments[i], _ = url.QueryUnescape(segment)
	}
	if path == "/v1/config" && r.Method == http.MethodGet {
		return GetConfig, nil
	}
	if len(segments) < 4 || segments[1] != "v1" || segments[2] != Prefix {
		return "", nil
	}
	for route := range handlers {
		method, pattern, _ := strings.Cut(string(route), " ")
		if names, ok := match(strings.Split(pattern, "/"), segments[3:]); ok && method == r.Method && route != GetConfig {
			return route, names
		}
	}
	return "", nil
}

func match(pattern, segments []string) (names []string, ok bool) {
	if len(pattern) != len(segments) {
		return nil, false
	}
	for i, want := range pattern {
		if want == "*" {
			names = append(names, segments[i])
		} else if want != segments[i] {
			return nil, false
		}
	}
	return names, true
}
