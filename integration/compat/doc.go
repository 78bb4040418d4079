// Package compat checks that what each commit in releases.txt offered still
// works: its Go API, commands, paths, recipes and state directories. A release is
// built from git, unchanged, and what its program does is the expected answer.
package compat
