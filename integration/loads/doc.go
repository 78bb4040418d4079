// Package loads checks tables that were loaded through a mount against Java Paimon
// and pypaimon, under the build tag interop, and against Flink, under the tag flink.
package loads
