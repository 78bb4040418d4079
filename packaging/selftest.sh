#!/bin/sh
# Checks that mounts work on this machine, with a warehouse in a temporary directory. It uses only what macOS ships.
#   selftest.sh PAIMONFS [fuse] [nfs]    by default fuse on Linux; on a Mac nfs, and fuse too if macFUSE is installed
set -eu
PATH=$(cd "$(dirname "$1")" && pwd):$PATH
shift
if [ $# -gt 0 ]; then
	:
elif [ "$(uname)" != Darwin ]; then
	set -- fuse
elif [ -d /Library/Filesystems/macfuse.fs ]; then
	set -- nfs fuse
else
	set -- nfs
fi

work=$(mktemp -d)
mnt=$work/mnt failures=0
export XDG_CACHE_HOME="$work/cache" XDG_STATE_HOME="$work/state"
composed=$(printf 'caf\303\251') decomposed=$(printf 'cafe\314\201')

finish() {
	paimonfs unmount "$mnt" >/dev/null 2>&1 || true
	# A mountpoint that cannot be removed is still mounted, and rm must not go into it.
	if [ "$failures" = 0 ] && rmdir "$mnt"; then rm -rf "$work"; else echo "The logs are in $work."; fi
}
trap finish EXIT

# check TITLE COMMAND...
check() {
	title=$1
	shift
	if "$@" >"$work/output" 2>&1; then
		echo "ok      $mode: $title"
	else
		echo "FAILED  $mode: $title"
		sed 's/^/        /' "$work/output"
		failures=$((failures + 1))
	fi
}

# eventually COMMAND... allows 20 seconds.
eventually() {
	for _ in $(seq 20); do
		"$@" && return
		sleep 1
	done
	return 1
}

# offline COMMAND ARGUMENT... reaches the warehouse with no mount.
offline() { command=$1 && shift && paimonfs "$command" -w "$warehouse" "$@"; }

mount_it() {
	case $mode in
	fuse) flag=--writable ;;
	*) flag=--$mode ;;
	esac
	paimonfs mount --daemon --ttl 2s --log-file "$work/$mode.log" "$flag" "$warehouse" "$mnt"
}

reads_right() { offline cat "$1" >"$work/want" && cat "$mnt/$1" >"$work/got" && cmp "$work/want" "$work/got"; }
has_its_size() { [ "$(ls -ln "$mnt/$1" | awk '{ print $5 }')" -eq "$(offline cat "$1" | wc -c)" ]; }
lists_right() { [ "$(ls "$mnt/$1" | sort)" = "$(offline ls "$1" | sort)" ]; }
finds_the_other_form() { cmp "$work/$composed" "$mnt/db/files/blobs/$decomposed"; }
refuses_a_write() { ! touch "$mnt/db/files/blobs/new"; }

shows_a_commit() {
	printf 'id,name\n0,late\n' >"$work/late.csv" && offline put "$work/late.csv" db/rows/insert/ &&
		eventually reads_right db/rows/data.csv
}

commits_a_file() {
	cp "$work/rows.csv" "$mnt/db/files/blobs/copy" && paimonfs sync "$mnt" && offline cat db/files/blobs/copy | cmp - "$work/rows.csv"
}

loads_rows() {
	printf 'id,name\n-1,copied\n' >"$work/more.csv" && cp "$work/more.csv" "$mnt/db/rows/insert/" && paimonfs sync "$mnt" &&
		[ "$(offline cat db/rows/data.csv | grep -c copied)" = 1 ]
}

recovers_from_a_kill() {
	kill -9 "$(sed -n 's/^ *"pid": \([0-9]*\).*/\1/p' "$mnt/sys/status.json")" && eventually mount_it && reads_right db/rows/data.csv
}

paimonfs --version
uname -srm
awk 'BEGIN { print "id,name"; for (i = 1; i <= 200000; i++) print i ",row " i }' >"$work/rows.csv"
echo hello >"$work/$composed"
for mode; do
	warehouse=$work/$mode
	mkdir "$warehouse"
	{
		offline create db
		offline create --from "$work/rows.csv" db.rows
		offline create db.files
		offline put "$work/$composed" db/files/blobs/
	} >/dev/null
	failed_before=$failures
	check "mounts" mount_it
	[ "$failures" = "$failed_before" ] || continue
	check "lists a table" lists_right db/rows
	check "knows a size before the first read" has_its_size db/rows/data.jsonl
	check "reads rows" reads_right db/rows/data.csv
	check "reads a blob" reads_right "db/files/blobs/$composed"
	[ "$(uname)" != Darwin ] || check "finds a name as Finder asks for it" finds_the_other_form
	check "shows another writer's commit" shows_a_commit
	if [ "$mode" = fuse ]; then
		check "commits a copied file" commits_a_file
		check "loads a copied CSV file" loads_rows
	else
		check "refuses a write" refuses_a_write
	fi
	for request in status refresh reload; do
		check "answers $request" paimonfs "$request" "$mnt"
	done
	check "mounts again after a kill" recovers_from_a_kill
	check "unmounts" paimonfs unmount "$mnt"
done
echo "$failures failed"
[ "$failures" = 0 ]
