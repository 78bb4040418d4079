// Package zones checks --writer-zone against Java Paimon in JVMs that are not at UTC.
package zones
