# Uses the commands and flags of the first release, in an empty directory. $1 is a
# sample warehouse. Whatever a release prints here, today's program must print too.
set -euo pipefail
W=$1
mkdir mnt other

# status COMMAND... prints its exit status, and not its message.
status() { if "$@" >/dev/null 2>&1; then echo "$1 $2: 0"; else echo "$1 $2: $?"; fi; }

paimonfs ls -w "$W"
paimonfs ls --long --warehouse "$W" shop/orders/snapshots
paimonfs ls -l -w "$W" --root shop/orders --list-data csv,jsonl | awk '{ print $1, $4 }'
paimonfs ls -w "$W" --layout raw shop/orders
paimonfs cat --table "$W/shop.db/customers" data.csv head.jsonl
paimonfs cat -o warehouse="$W" --timeout 20s --memory 64MiB --cache-dir cache --cache-size 1G \
	--log-level debug --log-format json --log-file log shop/customers/data.tsv
echo 'warehouse: ${FROM_ENVIRONMENT}' >paimon.yaml
echo "warehouse=$W" >paimon.properties
FROM_ENVIRONMENT=$W paimonfs ls --config paimon.yaml shop
paimonfs ls shop --config paimon.properties

echo '{"fields": [{"name": "id", "type": "INT"}, {"name": "dt", "type": "STRING"}], "partitionKeys": ["dt"]}' >schema.json
paimonfs create -w "$W" db
paimonfs create -w "$W" --if-not-exists db
paimonfs create -w "$W" db.files
paimonfs create -w "$W" --array db.albums
paimonfs create -w "$W" --schema schema.json --option table-default.file.compression=snappy db.t
paimonfs cat -w "$W" db/files/data.csv db/albums/data.csv db/t/data.csv
paimonfs cat -w "$W" db/t/options.json | grep -o snappy
paimonfs rename -w "$W" db.t db.u
paimonfs rename -w "$W" --if-exists db.t db.v
paimonfs ls -w "$W" db
paimonfs drop -w "$W" --yes db.u
paimonfs drop -w "$W" -y --if-exists db.u
status paimonfs ls -w "$W" db/u

echo 0123456789 >other/digits
paimonfs put -w "$W" other/digits other db/files/blobs/
paimonfs put -w "$W" --allow-uri other "file://$PWD/other/digits#offset=2&length=3" db/files/blobs/part
paimonfs cat -w "$W" db/files/select/key,size,content_type/data.csv db/files/blobs/part

status paimonfs create -w "$W" db
status paimonfs cat -w "$W" shop/nothing
status paimonfs drop -w "$W" db.files </dev/null
status paimonfs mount --allow-delete "$W" mnt
status paimonfs nothing
status paimonfs --version
status paimonfs man

paimonfs mount --daemon --writable --allow-delete --state-dir state --staging-size 64M --ttl 1s \
	--uid "$(id -u)" --gid "$(id -g)" --root db "$W" mnt >/dev/null
echo staged >mnt/files/blobs/new
rm mnt/files/blobs/part
paimonfs sync mnt
status paimonfs status mnt
paimonfs status --json mnt | python3 -c 'import json, sys; print("pending", json.load(sys.stdin)["writes"]["pending_changes"])'
paimonfs umount mnt
paimonfs ls -w "$W" db/files/blobs | paste -s
cat state/format >/dev/null

ln -s "$(command -v paimonfs)" mount.paimonfs
./mount.paimonfs "$W" mnt -o rw,noexec,_netdev,nofail,x-systemd.automount,root=shop,list_data=csv >/dev/null
ls mnt/customers
paimonfs unmount mnt
