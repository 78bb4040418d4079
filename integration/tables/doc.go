// Package tables has Java Paimon judge the schemas, tags and branches that paimonfs
// makes. Its tests have the build tag interop.
package tables
