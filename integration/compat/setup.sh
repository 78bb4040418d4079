#!/bin/sh
# Makes in .tools/compat/ what is missing of apidiff and, for each commit in
# releases.txt, of COMMIT/source/ and COMMIT/paimonfs.
set -eu

apidiff=golang.org/x/exp/cmd/apidiff@v0.0.0-20261211212107-2c960c75c82f

here=$(cd "$(dirname "$0")" && pwd)
root=$(cd "$here/../.." && pwd)
tools=$root/.tools/compat

# One run at a time. The lock stays with descriptor 9 until this script ends.
mkdir -p "$tools"
exec 9>"$tools/lock"
python3 -c 'import fcntl; fcntl.flock(9, fcntl.LOCK_EX)'

# apidiff reads the compiler's output, so it is built again for a new compiler.
wanted="$apidiff $(cd "$root" && go env GOVERSION)"
if [ "$(cat "$tools/apidiff.version" 2>/dev/null)" != "$wanted" ]; then
	GOBIN=$tools go install "$apidiff"
	echo "$wanted" >"$tools/apidiff.version"
fi

for commit in $(cat "$here/releases.txt"); do
	release=$tools/$commit
	[ ! -x "$release/paimonfs" ] || continue
	git -C "$root" cat-file -e "$commit^{commit}" 2>/dev/null || {
		echo "setup.sh: this clone lacks the released commit $commit; try git fetch --unshallow" >&2
		exit 1
	}
	rm -rf "$release"
	mkdir -p "$release/source"
	git -C "$root" archive "$commit" | tar -x -C "$release/source"
	go build -C "$release/source" -buildvcs=false -o "$release/building" ./cmd/paimonfs
	mv "$release/building" "$release/paimonfs"
done
