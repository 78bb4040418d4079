package resttest

import (
	"context"
	"io/fs"
	"maps"
	"net/http"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/paimonfs/paimonfs/internal/testkit/storetest"
	"github.com/paimonfs/paimonfs/storage"
)

// QueryAuth is what the server answers when asked who may read a table. The zero
// value allows everything.
type QueryAuth struct {
	Deny    bool
	Filters []string          // Predicate JSON
	Masks   map[string]string // column to Transform JSON
}

// SetQueryAuth also sets the table's query-auth.enabled.
func (s *Server) SetQueryAuth(database, table string, auth QueryAuth) {
	s.t.Helper()
	s.change(database, table, "query-auth.enabled", func(b branch) { b.auth = auth })
}

func (s *Server) authorizeQuery(_ *call, b branch) (any, error) {
	if b.auth.Deny {
		return nil, refuse(http.StatusForbidden, "TABLE", "you may not read %s", b.name)
	}
	return object{"filter": b.auth.Filters, "columnMasking": b.auth.Masks}, nil
}

// DataTokenOption is the storage option that carries a data token.
const DataTokenOption = "resttest.data-token"

type dataToken struct {
	location string
	expires  time.Time
}

func (s *Server) getDataToken(_ *call, b branch) (any, error) {
	if s.config.DataTokens <= 0 {
		return nil, refuse(http.StatusNotImplemented, "", "this server hands out no data access")
	}
	id, expires := uuid.NewString(), time.Now().Add(s.config.DataTokens)
	s.tokens.Store(id, dataToken{b.Location, expires})
	token := map[string]string{DataTokenOption: id}
	maps.Copy(token, s.config.Credentials)
	return object{"token": token, "expiresAtMillis": expires.UnixMilli()}, nil
}

// ExpireDataTokens ends the life of all data tokens so far, without notice.
func (s *Server) ExpireDataTokens() { s.tokens.Clear() }

// Guard wraps the Stores of a rest.Config so that, like an object store, they
// refuse a request unless it has a live data token for that table.
func (s *Server) Guard(stores func(options map[string]string) storage.Store) func(map[string]string) storage.Store {
	return func(options map[string]string) storage.Store {
		guarded := storetest.Faulty(stores(options))
		guarded.Set(func(_ context.Context, call storetest.Call, do func() error) error {
			if call.Op == storetest.Read || call.Op == storetest.Write || call.Op == storetest.Commit {
				return do() // part of a request that was let in
			}
			found, _ := s.tokens.Load(options[DataTokenOption])
			token, _ := found.(dataToken)
			if time.Now().After(token.expires) || !strings.HasPrefix(call.Location+"/", token.location+"/") {
				return &fs.PathError{Op: string(call.Op), Path: call.Location, Err: fs.ErrPermission}
			}
			return do()
		})
		return guarded
	}
}
