// Package differential checks that paimonfs gives the rows that Java Paimon and
// pypaimon give, on tables that they write from a seed. Its tests carry the build
// tag interop; Scenarios.java in the harness lists Java's tables.
//
// These environment variables choose other runs:
//
//	PAIMONFS_SEED    another seed
//	PAIMONFS_TABLES  a regular expression for the whole names of the Java tables to write
//	PAIMONFS_KEEP    a directory in which Java's tables stay, and are used again
package differential
