// Package stores tests the storage back ends against real servers: MinIO, and
// HDFS with and without Kerberos. The tests carry the build tag interop.
package stores
