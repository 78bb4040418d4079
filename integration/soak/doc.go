// Package soak keeps real mounts under faults and at scale, on Linux. Its tests
// have the build tag soak; docs/soak.md says what they assert.
package soak
