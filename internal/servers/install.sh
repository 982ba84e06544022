#!/bin/sh
# Installs into the folder $1 the programs that the tests of real servers need and PATH lacks. It starts no service.
set -eu
mkdir -p "$1/bin"
cd "$1"
PATH="$PWD/bin:$PATH:/usr/sbin"

has() { command -v "$1" >/dev/null; }

need() {
	has "$1" && return
	echo "$0: $1 is missing; install it, or else $2" >&2
	exit 1
}

# from_conda PACKAGE PROGRAM
from_conda() {
	need micromamba "put $2 on PATH"
	micromamba create -q -y -p "$PWD/$1" --override-channels -c conda-forge "$1"
	ln -sf "$PWD/$1/bin/$2" bin/
}

# from_debian PACKAGE FILE takes one program out of a package, since installing that would start its service.
from_debian() {
	need apt-get "put $(basename "$2") on PATH"
	sudo=
	[ "$(id -u)" -eq 0 ] || sudo=sudo
	$sudo apt-get update -q
	apt-get download -q "$1"
	$sudo env DEBIAN_FRONTEND=noninteractive apt-get satisfy -q -y --no-install-recommends "$(dpkg-deb --field "$1"_*.deb Depends)"
	dpkg-deb --extract "$1"_*.deb "$1"
	mv "$1$2" bin/
	rm -r "$1" "$1"_*.deb
}

has initdb || from_conda postgresql initdb
rclone serve s3 --help 2>/dev/null | grep -q auth-key || from_conda rclone rclone
has clickhouse-server || from_debian clickhouse-server /usr/sbin/clickhouse-server
has promtool || from_debian prometheus /usr/bin/promtool

chdb=3.4.0
if ! grep -qs "\"version\": \"$chdb\"" node_modules/chdb/package.json; then
	need npm "put npm's chdb $chdb in $PWD/node_modules"
	npm install --prefix . --no-audit --no-fund --save-exact "chdb@$chdb"
fi
