// Package setting names the settings that a message may offer as a remedy,
// so that the package with the message need not know how its user sets them.
//
//	refusal.Errorf(syscall.EROFS, "the mount is read-only; mount it with %s", setting.Writable)
//
// A user of the Go API reads the field's name there, and a user of the command its flag.
package setting

import "sync/atomic"

// Name is a setting. Its value is the field of fs.Options or cache.Config that holds it.
type Name string

const (
	AllowDelete Name = "AllowDelete"
	AllowOther  Name = "AllowOther"
	AllowURI    Name = "AllowURI"
	CacheDir    Name = "Cache.Dir"
	CacheSize   Name = "Cache.DiskSize"
	Root        Name = "Root"
	StateDir    Name = "StateDir"
	Table       Name = "Table"
	Writable    Name = "Writable"
)

var spellings atomic.Pointer[map[Name]string]

// Spell says how this program's users write each setting. Call it before any work
// starts, and do not change the map afterwards.
func Spell(as map[Name]string) { spellings.Store(&as) }

// String returns the setting as the user writes it. Package-level variables are
// set before Spell can run, so only refusal.Errorf may format a Name for one.
func (n Name) String() string {
	if as := spellings.Load(); as != nil && (*as)[n] != "" {
		return (*as)[n]
	}
	return string(n)
}
