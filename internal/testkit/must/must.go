// Package must is for tests: it turns an error that a test does not expect into a panic.
package must

// Get returns value, or panics with err.
func Get[T any](value T, err error) T {
	OK(err)
	return value
}

// OK panics with err, unless that is nil.
func OK(err error) {
	if err != nil {
		panic(err)
	}
}
