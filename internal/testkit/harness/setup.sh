#!/bin/sh
# Installs what the interop tests need into .tools/: a Python venv, Java Paimon
# and the classes in java/. Each step runs again only when its inputs change.
set -eu

here=$(cd "$(dirname "$0")" && pwd)
tools=$(cd "$here/../../.." && pwd)/.tools

for program in python3 java javac mvn; do
	command -v "$program" >/dev/null || {
		echo "setup.sh: $program is not on PATH; the interop tests need Python 3, a JDK (17 or later) and Maven" >&2
		exit 1
	}
done

# One run at a time. The lock stays with descriptor 9 until this script ends.
mkdir -p "$tools/stamps"
exec 9>"$tools/stamps/lock"
python3 -c 'import fcntl; fcntl.flock(9, fcntl.LOCK_EX)'

# step NAME INPUT... runs install_NAME, which makes $tools/NAME, unless it has
# already succeeded with these inputs.
step() {
	name=$1
	shift
	sum=$(cat "$@" | cksum)
	if [ -e "$tools/$name" ] && [ "$(cat "$tools/stamps/$name" 2>/dev/null)" = "$sum" ]; then
		return
	fi
	echo "setup.sh: installing $name" >&2
	rm -f "$tools/stamps/$name"
	"install_$name"
	echo "$sum" >"$tools/stamps/$name"
}

install_venv() {
	[ -x "$tools/venv/bin/pip" ] || python3 -m venv "$tools/venv"
	"$tools/venv/bin/pip" install --quiet --disable-pip-version-check -r "$here/requirements.txt"
}

install_jars() {
	rm -rf "$tools/jars"
	mvn --batch-mode --quiet --file "$here/pom.xml" dependency:copy -Djars="$tools/jars"
}

install_classes() {
	javac -proc:none -encoding UTF-8 -cp "$tools/jars/*" -d "$tools/classes" "$here"/java/*.java
}

# conda_package NAME PACKAGE... makes $tools/NAME afresh.
conda_package() {
	command -v micromamba >/dev/null || {
		echo "setup.sh: micromamba is not on PATH; it installs $2" >&2
		exit 1
	}
	prefix=${tools:?}/$1
	shift
	rm -rf "$prefix"
	micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge "$@"
}

install_minio() { conda_package minio minio-server; }

install_mc() { conda_package mc minio-client; }

install_postgres() { conda_package postgres postgresql; }

install_nginx() { conda_package nginx nginx; }

# Microsoft's emulator of Azure Storage, with a Node.js of the version that it wants.
install_azurite() {
	conda_package azurite nodejs=22
	PATH=$tools/azurite/bin:$PATH npm install --global --prefix "$tools/azurite" --loglevel error \
		--no-audit --no-fund --no-update-notifier --ignore-scripts azurite@3.37.0
}

install_connectors() {
	rm -rf "$tools/connectors"
	mvn --batch-mode --quiet --file "$here/connectors/pom.xml" dependency:copy -Djars="$tools/connectors"
}

install_gcs() { GOBIN=$tools/gcs CGO_ENABLED=0 go install -trimpath github.com/fsouza/fake-gcs-server@v1.56.1; }

install_lint() { conda_package lint golangci-lint=2.12.2; }

# The peers of the benchmarks. pypaimon-rust has a venv of its own, since it needs another pyarrow.
install_peers() {
	conda_package peers rclone
	python3 -m venv "$tools/peers/rust"
	"$tools/peers/rust/bin/pip" install --quiet --disable-pip-version-check pypaimon-rust==0.4.0 pyarrow
}

install_duckdb() { conda_package duckdb duckdb-cli=1.5.1 duckdb-extension-httpfs=1.5.1; }

install_hadoop() {
	rm -rf "$tools/hadoop"
	mvn --batch-mode --quiet --file "$here/hadoop/pom.xml" dependency:copy-dependencies -DoutputDirectory="$tools/hadoop"
	javac -proc:none -cp "$tools/hadoop/*" -d "$tools/hadoop" "$here"/hadoop/*.java
}

install_hive() {
	rm -rf "$tools/hive"
	mvn --batch-mode --quiet --file "$here/hive/pom.xml" dependency:copy -Djars="$tools/hive"
	tar -x -f "$tools"/hive/*.tar.gz -C "$tools/hive" --strip-components 1
	rm "$tools"/hive/*.tar.gz
	javac -proc:none -cp "$tools/hadoop/*:$tools/hive/lib/*" -d "$tools/hive" "$here"/hive/*.java
}

install_metastores() {
	rm -rf "$tools/metastores"
	mvn --batch-mode --quiet --file "$here/metastores/pom.xml" dependency:copy -Djars="$tools/metastores"
}

# Flink's jars come from its Python package, which has them as a distribution does.
install_flink() {
	rm -rf "$tools/flink"
	mvn --batch-mode --quiet --file "$here/flink/pom.xml" dependency:copy -Djars="$tools/flink"
	"$tools/venv/bin/pip" install --quiet --disable-pip-version-check --no-deps --target "$tools/flink" -r "$here/flink/requirements.txt"
	javac -proc:none -cp "$tools/flink/*:$tools/flink/pyflink/lib/*" -d "$tools/flink" "$here"/flink/*.java
}

# Each bundle has classes of its own, since the releases are not binary compatible.
install_releases() {
	rm -rf "$tools/releases"
	mvn --batch-mode --quiet --file "$here/releases/pom.xml" dependency:copy -Djars="$tools/releases"
	for jar in "$tools"/releases/*.jar; do
		javac -proc:none -encoding UTF-8 -cp "$jar:$tools/jars/*" -d "${jar%.jar}" "$here"/releases/*.java
	done
}

# With an argument, only that is installed. The tests ask for it when they need it.
case ${1-} in
lint) step lint "$here/setup.sh"; exit ;;
duckdb | mc | minio | nginx | peers | postgres) step "$1" /dev/null; exit ;;
azurite | gcs) step "$1" /dev/null; exit ;;
connectors) step connectors "$here/connectors/pom.xml"; exit ;;
flink)
	step venv "$here/requirements.txt"
	step flink "$here"/flink/*
	exit
	;;
hadoop) step hadoop "$here"/hadoop/pom.xml "$here"/hadoop/*.java; exit ;;
hive)
	step hadoop "$here"/hadoop/pom.xml "$here"/hadoop/*.java
	step hive "$here"/hive/pom.xml "$here"/hive/*.java
	exit
	;;
metastores) step metastores "$here"/metastores/pom.xml; exit ;;
releases)
	step jars "$here/pom.xml"
	step releases "$here"/releases/pom.xml "$here"/releases/*.java
	exit
	;;
esac

step venv "$here/requirements.txt"
step jars "$here/pom.xml"
step classes "$here/pom.xml" "$here"/java/*.java
