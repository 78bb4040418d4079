// Package formats compares our rows of csv and json data files, and of format tables, with Java's.
package formats
