package catalog

import (
	"context"
	"time"

	"github.com/paimonfs/paimonfs/spec"
)

// SchemaChange is what one ALTER TABLE does. It applies whole or not at all.
type SchemaChange struct {
	AddColumns []spec.Field // nullable and with no default; their ids are ignored
	SetOptions map[string]string
}

// Alterer is a Table whose schema can be changed.
type Alterer interface {
	// Alter applies a change to the branch's latest schema, even to one that
	// another writer has just made. A column that is there already is ErrExists. A
	// change that Paimon forbids, or that could leave the table unreadable, is ErrInvalid.
	Alter(ctx context.Context, change SchemaChange) error
}

// Tagger is a Table that can be given tags. Each branch has its own.
type Tagger interface {
	// CreateTag names a snapshot that exists, or that another tag keeps. Paimon's
	// writers delete the tag once it is older than retained, unless that is 0.
	CreateTag(ctx context.Context, name string, snapshotID int64, retained time.Duration) error
	// DeleteTag may leave the files that only this tag kept to the removal of orphan files.
	// A tag at which a branch starts is ErrInvalid.
	DeleteTag(ctx context.Context, name string) error
}

// Brancher is a Table that can be given branches.
type Brancher interface {
	// CreateBranch starts a branch at one of this branch's tags, with the schemas
	// up to the tag's; or, if fromTag is "", with all schemas and no rows. Expiry
	// ignores other branches, so only that tag keeps the files that the two share.
	CreateBranch(ctx context.Context, name, fromTag string) error
	// DeleteBranch leaves the branch's own data files to the removal of orphan files.
	// The fallback branch and the primary branch are ErrInvalid.
	DeleteBranch(ctx context.Context, name string) error
}
