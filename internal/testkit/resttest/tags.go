package resttest

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/paimonfs/paimonfs/spec"
	"github.com/paimonfs/paimonfs/storage"
)

func (s *Server) listTags(c *call, b branch) (any, error) {
	names, err := s.names(c.ctx, b.dir("tag"), "tag-")
	if err != nil {
		return nil, err
	}
	return queryPage(s, c, "tags", names)
}

func (s *Server) findTag(ctx context.Context, b branch, name string) (json.RawMessage, error) {
	data, err := s.read(ctx, b.dir("tag", "tag-"+name))
	if data == nil && err == nil {
		err = refuse(http.StatusNotFound, "TAG", "there is no tag %s", name)
	}
	return data, err
}

func (s *Server) getTag(c *call, b branch) (any, error) {
	data, err := s.findTag(c.ctx, b, c.names[2])
	return object{"tagName": c.names[2], "snapshot": data, "tagCreateTime": nil, "tagTimeRetained": nil}, err
}

func (s *Server) createTag(c *call, b branch) (any, error) {
	var request struct {
		TagName      string
		SnapshotID   *int64
		TimeRetained string
	}
	if err := c.decode(&request); err != nil {
		return nil, err
	}
	if _, err := s.findTag(c.ctx, b, request.TagName); err == nil {
		return nil, refuse(http.StatusConflict, "TAG", "tag %s exists", request.TagName)
	}
	version := "LATEST"
	if request.SnapshotID != nil {
		version = numbered("", *request.SnapshotID)
	}
	data, err := s.findSnapshot(c.ctx, b, version)
	if err != nil {
		return nil, err
	}
	if request.TimeRetained != "" {
		retained, err := time.ParseDuration(strings.ReplaceAll(request.TimeRetained, " ", ""))
		if err != nil {
			return nil, refuse(http.StatusBadRequest, "", "bad timeRetained: %v", err)
		}
		now := time.Now().UTC()
		data = fmt.Appendf(data[:bytes.LastIndexByte(data, '}')], `,"tagCreateTime":[%d,%d,%d,%d,%d],"tagTimeRetained":%f}`,
			now.Year(), now.Month(), now.Day(), now.Hour(), now.Minute(), retained.Seconds())
	}
	return nil, s.store.Publish(c.ctx, b.dir("tag", "tag-"+request.TagName), data)
}

// deleteTag succeeds for a tag that is not there, as Java's TagManager does.
func (s *Server) deleteTag(c *call, b branch) (any, error) {
	return nil, s.store.Remove(c.ctx, b.dir("tag", "tag-"+c.names[2]))
}

func (s *Server) listBranches(c *call, b branch) (any, error) {
	names, err := s.names(c.ctx, storage.Join(b.Location, "branch"), "branch-")
	return object{"branches": names}, err
}

func (s *Server) createBranch(c *call, from branch) (any, error) {
	var request struct{ Branch, FromTag string }
	if err := c.decode(&request); err != nil {
		return nil, err
	}
	to := branch{from.table, request.Branch}
	if _, err := s.store.Stat(c.ctx, to.dir()); err == nil {
		return nil, refuse(http.StatusConflict, "BRANCH", "branch %s exists", request.Branch)
	}
	schemas, err := s.ids(c.ctx, from.dir("schema"), "schema-")
	if err != nil {
		return nil, err
	}
	files := map[string][]byte{}
	if request.FromTag != "" {
		tag, err := s.findTag(c.ctx, from, request.FromTag)
		if err != nil {
			return nil, err
		}
		snapshot, err := spec.ParseSnapshot(tag)
		if err != nil {
			return nil, err
		}
		files["tag/tag-"+request.FromTag], files[numbered("snapshot/snapshot-", snapshot.ID)] = tag, tag
		schemas = slices.DeleteFunc(schemas, func(id int64) bool { return id > snapshot.SchemaID })
	}
	for _, id := range schemas {
		name := numbered("schema/schema-", id)
		if files[name], err = s.read(c.ctx, from.dir(name)); err != nil {
			return nil, err
		}
	}
	for name, data := range files {
		err = errors.Join(err, s.store.Publish(c.ctx, to.dir(name), data))
	}
	return nil, err
}

func (s *Server) deleteBranch(c *call, b branch) (any, error) {
	delete(b.partitions, c.names[2])
	return nil, s.store.Remove(c.ctx, branch{b.table, c.names[2]}.dir())
}
