package inbox

import (
	"path"
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
	input "github.com/paimonfs/paimonfs/internal/rows/load"
)

// Folder is the name of a directory, and says what its files do to the table.
type Folder string

// The folders.
const (
	Insert    Folder = "insert"
	Overwrite Folder = "overwrite"
	Delete    Folder = "delete"
	Update    Folder = "update"
	Rejected  Folder = "rejected"
)

// Folders lists them all.
var Folders = []Folder{Insert, Overwrite, Delete, Update, Rejected}

func (f Folder) removesRows() bool { return f == Overwrite || f == Delete }

const (
	// dialectsName is the directory of the dialects, in each folder that takes files.
	dialectsName = "as"
	loadedNames  = ".csv, .tsv or .jsonl (also with .gz), .parquet or .xlsx"
)

// place is where a file is in a table's directory. Its JSON is part of the staging format.
type place struct {
	Folder Folder `json:"folder"`
	Words  string `json:"words,omitempty"` // of as/, in their canonical form
	Name   string `json:"name"`
}

func (p place) path() string {
	if p.Words == "" {
		return path.Join(string(p.Folder), p.Name)
	}
	return path.Join(string(p.Folder), dialectsName, p.Words, p.Name)
}

func (p place) named(name string) place {
	p.Name = name
	return p
}

// isLoaded reports whether a file here is committed. Any other waits for its rename, or has been rejected.
// Excel marks a workbook as open with a file whose name begins with "~$".
func (p place) isLoaded() bool {
	_, known := input.FormatOf(p.Name)
	return known && p.Folder != Rejected && !strings.HasPrefix(p.Name, ".") && !strings.HasPrefix(p.Name, "~$")
}

// isLines reports whether a file here is plain text, and so can be continued after any line.
func (p place) isLines() bool {
	switch strings.ToLower(path.Ext(p.Name)) {
	case ".csv", ".tsv", ".jsonl":
		return true
	}
	return false
}

// check says why no file can be written here, or returns nil.
func (p place) check() error {
	switch {
	case p.Folder == Rejected:
		return refusal.Errorf(syscall.EPERM, "files in %s/ can only be read, removed, or moved to another folder to be tried again", Rejected)
	case !utf8.ValidString(p.Name):
		return refusal.Errorf(syscall.EILSEQ, "the name is not UTF-8")
	}
	return nil
}
