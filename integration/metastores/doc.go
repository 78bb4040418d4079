// Package metastores tests the JDBC and Hive catalogs through mounts: against fakes and,
// with the build tag interop, against real servers and Java Paimon.
package metastores
