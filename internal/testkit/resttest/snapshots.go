package resttest

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/spec"
	"github.com/paimonfs/paimonfs/storage"
)

// names lists what follows a prefix in a directory, which need not exist.
func (s *Server) names(ctx context.Context, dir, prefix string) ([]string, error) {
	infos, err := s.store.List(ctx, dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var names []string
	for _, info := range infos {
		if name, ok := strings.CutPrefix(info.Name, prefix); ok {
			names = append(names, name)
		}
	}
	return names, nil
}

func (s *Server) ids(ctx context.Context, dir, prefix string) ([]int64, error) {
	names, err := s.names(ctx, dir, prefix)
	var ids []int64
	for _, name := range names {
		if id, err := strconv.ParseInt(name, 10, 64); err == nil {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids, err
}

// read returns nil for a file that is not there.
func (s *Server) read(ctx context.Context, location string) (json.RawMessage, error) {
	r, err := s.store.Open(ctx, location, 0, -1)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return io.ReadAll(r)
}

func numbered(prefix string, id int64) string { return prefix + strconv.FormatInt(id, 10) }

// readLatest returns 0 and nil if there are no files.
func (s *Server) readLatest(ctx context.Context, dir, prefix string) (int64, json.RawMessage, error) {
	ids, err := s.ids(ctx, dir, prefix)
	if len(ids) == 0 {
		return 0, nil, err
	}
	data, err := s.read(ctx, storage.Join(dir, numbered(prefix, ids[len(ids)-1])))
	return ids[len(ids)-1], data, err
}

func (s *Server) publishJSON(ctx context.Context, location string, value any) error {
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return s.store.Publish(ctx, location, data)
}

var errExternal = refuse(http.StatusNotImplemented, "TABLE", "the server does not manage external tables")

func (s *Server) latestSnapshot(c *call, b branch) (any, error) {
	if b.External {
		return nil, errExternal
	}
	data, err := s.findSnapshot(c.ctx, b, "LATEST")
	return object{"snapshot": object{"snapshot": data, "recordCount": 0, "fileSizeInBytes": 0, "fileCount": 0, "lastFileCreationTime": 0}}, err
}

func (s *Server) getSnapshot(c *call, b branch) (any, error) {
	data, err := s.findSnapshot(c.ctx, b, c.names[2])
	return object{"snapshot": data}, err
}

// findSnapshot takes an id, LATEST, EARLIEST or a tag.
func (s *Server) findSnapshot(ctx context.Context, b branch, version string) (json.RawMessage, error) {
	location := b.dir("tag", "tag-"+version)
	if _, err := strconv.ParseInt(version, 10, 64); err == nil {
		location = b.dir("snapshot", "snapshot-"+version)
	} else if version == "LATEST" || version == "EARLIEST" {
		ids, err := s.ids(ctx, b.dir("snapshot"), "snapshot-")
		if err != nil {
			return nil, err
		}
		if version == "LATEST" {
			slices.Reverse(ids)
		}
		location = b.dir("snapshot", numbered("snapshot-", append(ids, 0)[0]))
	}
	data, err := s.read(ctx, location)
	if data == nil && err == nil {
		err = refuse(http.StatusNotFound, "SNAPSHOT", "there is no snapshot %s", version)
	}
	return data, err
}

// listSnapshots gives the newest first: the order is not promised.
func (s *Server) listSnapshots(c *call, b branch) (any, error) {
	ids, err := s.ids(c.ctx, b.dir("snapshot"), "snapshot-")
	if err != nil {
		return nil, err
	}
	slices.Reverse(ids)
	reply, err := queryPage(s, c, "snapshots", ids)
	if err != nil {
		return nil, err
	}
	onPage, _ := reply.(object)["snapshots"].([]int64)
	var snapshots []json.RawMessage
	for _, id := range onPage {
		data, err := s.findSnapshot(c.ctx, b, numbered("", id))
		if err != nil {
			return nil, err
		}
		snapshots = append(snapshots, data)
	}
	reply.(object)["snapshots"] = snapshots
	return reply, nil
}

func (s *Server) commit(c *call, b branch) (any, error) {
	var request struct {
		TableID          string
		BaseSnapshotUUID string
		Snapshot         json.RawMessage
		Statistics       []catalog.Partition
	}
	if err := c.decode(&request); err != nil {
		return nil, err
	}
	snapshot, err := spec.ParseSnapshot(request.Snapshot)
	switch {
	case err != nil || request.Statistics == nil:
		return nil, refuse(http.StatusBadRequest, "", "a commit needs a snapshot and statistics")
	case b.External:
		return nil, errExternal
	case request.TableID != b.id:
		return nil, refuse(http.StatusNotFound, "TABLE", "there is no table with id %s", request.TableID)
	}
	latestID, data, err := s.readLatest(c.ctx, b.dir("snapshot"), "snapshot-")
	var latest struct{ UUID string }
	if data != nil && err == nil {
		err = json.Unmarshal(data, &latest)
	}
	if err != nil || snapshot.ID != latestID+1 || request.BaseSnapshotUUID != latest.UUID {
		return object{"success": false}, err
	}
	if err := s.publishJSON(c.ctx, b.dir("snapshot", numbered("snapshot-", snapshot.ID)), request.Snapshot); err != nil {
		return nil, err
	}
	for _, delta := range request.Statistics {
		b.registered().add(delta)
	}
	hint, err := s.store.Create(c.ctx, b.dir("snapshot", "LATEST"))
	if err != nil {
		return nil, err
	}
	defer hint.Abort()
	if _, err := io.WriteString(hint, numbered("", snapshot.ID)); err != nil {
		return nil, err
	}
	return object{"success": true}, hint.Commit()
}

func (s *Server) listConsumers(c *call, b branch) (any, error) {
	names, err := s.names(c.ctx, b.dir("consumer"), "consumer-")
	if err != nil {
		return nil, err
	}
	consumers := make([]object, len(names))
	for i, name := range names {
		consumers[i] = object{"consumerId": name}
		data, err := s.read(c.ctx, b.dir("consumer", "consumer-"+name))
		if err := errors.Join(err, json.Unmarshal(data, &consumers[i])); err != nil {
			return nil, err
		}
	}
	return queryPage(s, c, "consumers", consumers)
}
