package tree

import (
	"strings"
)

// A catalog's names are free text, but one bad entry would fail a whole listing.
// So a slash shows as the lookalike U+2215, which is what the name then opens by.
const slashStandIn = "\u2215"

func entryName(name string) string { return strings.ReplaceAll(name, "/", slashStandIn) }

// byEntryName finds what a directory entry names, trying the name as it stands first.
func byEntryName[T any](name string, find func(string) (T, error)) (T, error) {
	found, err := find(name)
	if isBareNotFound(err) && strings.Contains(name, slashStandIn) {
		return find(strings.ReplaceAll(name, slashStandIn, "/"))
	}
	return found, err
}
