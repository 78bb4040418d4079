package tree

import (
	"slices"
	"strings"
	"syscall"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
)

// Names that desktops, file servers and development tools use by themselves,
// in any directory. All are in lower case.
var (
	// housekeepingDirs are the directories that such programs make.
	housekeepingDirs = []string{
		"$recycle.bin", "recycler", "recycled", "system volume information", "lost+found", "__pycache__", "__macosx",
		"@eadir", "@recycle", "@recently-snapshot", "#recycle", "#snapshot",
		"network trash folder", "temporary items", "thevolumesettingsfolder",
	}
	// probedNames are the names that such programs only look for.
	probedNames = []string{
		"autorun", "autorun.inf", "autorun.sh", "autoopen", "desktop.ini", "thumbs.db", "folder.jpg", "folder.gif", "icon\r",
		"aacs", "bdmv", "bdsvm", "dcim", "video_ts", "audio_ts", "contents", "backups.backupdb",
		"commondir", "objects", "refs", "cvs", "rcs", "sccs", "makefile", "node_modules", "package.json", "tsconfig.json",
		"cargo.toml", "go.mod", "go.work", "pyproject.toml", "pyvenv.cfg", "readme.md",
		"_success", "_metadata", "_common_metadata", "_delta_log", "_spark_metadata",
	}
)

func isHousekeeping(name string) bool {
	return strings.HasPrefix(name, ".") || slices.Contains(housekeepingDirs, strings.ToLower(name))
}

// isProbe reports whether a missing name is one that programs look for by themselves.
func isProbe(name string) bool {
	// git looks for HEAD and editors for TAGS; in lower case they are close to names of ours.
	return name == "HEAD" || name == "TAGS" || strings.HasPrefix(name, "~$") ||
		isHousekeeping(name) || slices.Contains(probedNames, strings.ToLower(name))
}

// checkNewName keeps a program's housekeeping from making a database, a table or a branch.
func checkNewName(kind, name, command string) error {
	if !isHousekeeping(name) {
		return nil
	}
	return refusal.Errorf(syscall.EPERM, "programs make directories such as %q for their own use, so no %s gets that name through the mount; "+
		"if you do want it, use `%s`", name, kind, command)
}
