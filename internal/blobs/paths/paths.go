// Package paths takes apart and orders the paths of a blob directory. They have no
// slash at either end, and the top is "". Unlike package path, it cleans nothing.
package paths

import "strings"

// Join puts a name in a directory. Either may be empty.
func Join(dir, name string) string {
	if dir == "" || name == "" {
		return dir + name
	}
	return dir + "/" + name
}

// Split undoes Join.
func Split(path string) (dir, name string) {
	slash := strings.LastIndexByte(path, '/')
	return path[:max(slash, 0)], path[slash+1:]
}

// Parent returns the directory that a path is in.
func Parent(path string) string {
	dir, _ := Split(path)
	return dir
}

// Within reports whether path is dir or lies below it.
func Within(path, dir string) bool {
	return dir == "" || strings.HasPrefix(path, dir) && (len(path) == len(dir) || path[len(dir)] == '/')
}

// CompareNaturally orders paths with numbers by value, so that p2 is before p10,
// and a directory just before what is in it.
func CompareNaturally(a, b string) int {
	for x, y := a, b; x != "" || y != ""; {
		digitsX, digitsY := leadingDigits(x), leadingDigits(y)
		if digitsX > 0 && digitsY > 0 {
			m, n := strings.TrimLeft(x[:digitsX], "0"), strings.TrimLeft(y[:digitsY], "0")
			if len(m) != len(n) {
				return len(m) - len(n)
			}
			if m != n {
				return strings.Compare(m, n)
			}
			x, y = x[digitsX:], y[digitsY:]
			continue
		}
		if order := rank(x) - rank(y); order != 0 {
			return order
		}
		x, y = x[1:], y[1:]
	}
	return strings.Compare(a, b)
}

func leadingDigits(s string) int { return len(s) - len(strings.TrimLeft(s, "0123456789")) }

func rank(s string) int {
	switch {
	case s == "":
		return -2
	case s[0] == '/':
		return -1
	}
	return int(s[0])
}
