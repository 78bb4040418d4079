// Package commit_test checks our commits against Java Paimon and pypaimon. Its
// tests carry the build tag interop.
package commit_test
