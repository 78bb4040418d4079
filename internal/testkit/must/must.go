// Package must ends a test at an error that it does not expect.
package must

import "testing"

// Succeed fails the test at once, unless err is nil.
func Succeed(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Get returns value, or panics with err. Go lets it take no further argument, such as the test.
func Get[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// OK is Succeed for a helper that is not given the test. It panics.
func OK(err error) { Get(0, err) }
