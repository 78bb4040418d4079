package settings

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

var sizePattern = regexp.MustCompile(`^(\d+(?:\.\d+)?) *(?:([kmgt])i?)?b?$`)

// ParseSize reads bytes, such as "512MiB", "2g" or "1.5 GB". As in Paimon, every unit is a power of 1024.
func ParseSize(text string) (int64, error) {
	if match := sizePattern.FindStringSubmatch(strings.ToLower(strings.TrimSpace(text))); match != nil {
		size, _ := strconv.ParseFloat(match[1], 64) // the pattern admits only numbers
		if match[2] != "" {
			size *= float64(int64(1024) << (10 * strings.Index("kmgt", match[2])))
		}
		if size >= 1 && size < 1<<60 {
			return int64(size), nil
		}
	}
	return 0, fmt.Errorf("%q is not a size; write it as 512MiB or 10GiB", text)
}
