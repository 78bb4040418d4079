package mountpoint

// Connection returns dir, as macOS mounts a filesystem in one place only.
func (Daemon) Connection(dir string) string { return dir }

// Holders finds none, for the same reason.
func Holders(string) []string { return nil }
