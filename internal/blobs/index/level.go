package blobindex

import "strings"

// Level is what a path names, by its depth.
type Level uint8

// The levels.
const (
	PartitionLevel Level = iota
	FileLevel            // below the partitions of a BLOB column
	RowLevel             // the directory of an ARRAY or MAP row
	ElementLevel
)

// LevelOf returns the level of a path.
func (s *Shape) LevelOf(path string) Level {
	switch _, rest := s.Split(path); {
	case rest == "":
		return PartitionLevel
	case !s.RowsAreDirs():
		return FileLevel
	case !strings.Contains(rest, "/"):
		return RowLevel
	}
	return ElementLevel
}

// Nameless reports whether what is at a path is shown under its row id or index.
func (s *Shape) Nameless(path string) bool {
	if s.LevelOf(path) == ElementLevel {
		return s.ElementNames == nil
	}
	return s.Name == nil
}
