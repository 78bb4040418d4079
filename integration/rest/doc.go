// Package rest tests the REST client and the test server against Java Paimon
// and pypaimon. Its tests have the build tag interop.
package rest
