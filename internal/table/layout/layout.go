// Package layout says where Paimon keeps things: the paths in a table's directory,
// and the system fields in a data file. It makes no request.
package layout

import (
	"strconv"
	"strings"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/table/options"
	"github.com/paimonfs/paimonfs/spec"
	"github.com/paimonfs/paimonfs/storage"
)

const (
	// MainBranch is the branch that lives in the table's own directory.
	MainBranch = "main"
	// BranchesName is the directory of a table that holds its other branches.
	BranchesName = "branch"
	// PostponeBucket holds files that no writer has given a real bucket yet.
	PostponeBucket = -2

	branchPrefix = "branch-"
)

// BranchesDir returns the directory that holds a table's branches.
func BranchesDir(table string) string { return storage.Join(table, BranchesName) }

// BranchDir returns the directory of a branch's documents. The main branch is "".
// Manifests, data files and index files belong to the table, and are not below it.
func BranchDir(table, branch string) string {
	if branch == "" {
		return table
	}
	return storage.Join(table, BranchesName, branchPrefix+branch)
}

// BranchName returns the branch that an entry of BranchesDir stands for, if any.
func BranchName(entry string) (string, bool) { return strings.CutPrefix(entry, branchPrefix) }

// DocumentDir returns the directory of a branch's schemas, snapshots, tags or consumers.
func DocumentDir(branchDir string, kind catalog.DocumentKind) string {
	return storage.Join(branchDir, string(kind))
}

// Document returns where a document is. The name of a schema or snapshot is its id.
func Document(branchDir string, kind catalog.DocumentKind, name string) string {
	return storage.Join(branchDir, string(kind), string(kind)+"-"+name)
}

// DocumentName returns the document that an entry of DocumentDir stands for, if any.
func DocumentName(kind catalog.DocumentKind, entry string) (string, bool) {
	return strings.CutPrefix(entry, string(kind)+"-")
}

// LatestHint returns the file that may hold the id of a branch's latest snapshot.
func LatestHint(branchDir string) string {
	return storage.Join(branchDir, string(catalog.SnapshotDocument), "LATEST")
}

// Changelog returns where a snapshot's copy is kept while its changelog outlives it.
func Changelog(branchDir string, snapshotID int64) string {
	return storage.Join(branchDir, "changelog", "changelog-"+strconv.FormatInt(snapshotID, 10))
}

// ManifestDir returns the directory of manifests, manifest lists and index manifests.
func ManifestDir(table string) string { return storage.Join(table, "manifest") }

// IndexDir returns the directory of index files. Under options.IndexInDataDir they
// are in their BucketDir instead.
func IndexDir(table string) string { return storage.Join(table, "index") }

// BucketDir returns the directory of a bucket's files. partition is the path of its
// partition as the writer spells it, or "".
func BucketDir(table string, schema *spec.Schema, partition string, bucket int) string {
	name := "bucket-" + strconv.Itoa(bucket)
	if bucket == PostponeBucket {
		name = "bucket-postpone"
	}
	return storage.Join(dataDir(table, schema), partition, name)
}

// dataDir resolves options.DataDirectory against the table, as a Java Path does.
// The result may be outside the table.
func dataDir(table string, schema *spec.Schema) string {
	dir := options.DataDirectory.Of(schema)
	if scheme, _, _ := storage.Split(dir); scheme != "" {
		return dir
	}
	if _, _, path := storage.Split(table); strings.HasPrefix(dir, "/") {
		return strings.TrimSuffix(table, path) + dir
	}
	return storage.Join(table, dir)
}
