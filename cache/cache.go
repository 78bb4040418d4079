// Package cache hides the distance to storage.
package cache

// Files is a store seen through the cache.
type Files struct{}
