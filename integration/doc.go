// Package integration tests the paimonfs program through real mounts. Its
// subdirectories hold the tests against real servers and other Paimon
// implementations, the soak and the benchmarks.
package integration
