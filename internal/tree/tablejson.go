package tree

import (
	"time"

	"github.com/paimonfs/paimonfs/internal/base/mask"
	"github.com/paimonfs/paimonfs/internal/table/layout"
	"github.com/paimonfs/paimonfs/internal/table/options"
)

// tableJSON is the content of table.json.
type tableJSON struct {
	Database  string    `json:"database"`
	Name      string    `json:"name"`
	Branch    string    `json:"branch"`
	Type      string    `json:"type,omitempty"`
	Location  string    `json:"location"`
	External  bool      `json:"external"`
	Owner     *string   `json:"owner"`
	Comment   string    `json:"comment,omitempty"`
	CreatedAt time.Time `json:"created_at,omitzero"`
	CreatedBy string    `json:"created_by,omitempty"`
	UpdatedAt time.Time `json:"updated_at,omitzero"`
	UpdatedBy string    `json:"updated_by,omitempty"`
}

func describe(s tableState) tableJSON {
	info := s.table.Info()
	out := tableJSON{
		Database: info.ID.Database, Name: info.ID.Object, Branch: info.Branch,
		Location: mask.Value("location", info.Location), External: info.External,
		CreatedAt: info.CreatedAt.UTC(), CreatedBy: info.CreatedBy, UpdatedAt: info.UpdatedAt.UTC(), UpdatedBy: info.UpdatedBy,
	}
	if out.Branch == "" {
		out.Branch = layout.MainBranch
	}
	if s.schema != nil {
		out.Type, out.Comment = options.Type.Of(s.schema), s.schema.Comment
		if info.Owner == "" {
			info.Owner = options.Owner.Raw(s.schema)
		}
	}
	if info.Owner != "" {
		out.Owner = &info.Owner
	}
	return out
}
