// Package merge checks the merge engines, and the rules for new tables, against
// Java Paimon. Its tests have the build tag interop.
package merge
