package column

import "github.com/paimonfs/paimonfs/spec"

// Positions maps each name to the first of fields that has it. A loop over
// columns finds them here, since a search for each would take quadratic time.
func Positions(fields []spec.Field) map[string]int {
	positions := make(map[string]int, len(fields))
	for i := len(fields) - 1; i >= 0; i-- {
		positions[fields[i].Name] = i
	}
	return positions
}

// NameSet returns a set of column names.
func NameSet(names []string) map[string]bool {
	set := make(map[string]bool, len(names))
	for _, name := range names {
		set[name] = true
	}
	return set
}
