// Package bench runs paimonfs beside its peers, checks that they agree, and
// reports the ratios. `make bench` runs it; docs/performance.md has the results.
package bench
