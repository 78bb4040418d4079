// Package releases_test checks a mount against several releases of Java Paimon, as
// docs/engines.md describes them. Its tests carry the build tag interop.
package releases_test
