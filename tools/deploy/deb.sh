#!/bin/sh
# Turn what `make install` put under ROOT into a Debian package in FOLDER.
set -eu

if [ $# != 3 ]; then
	echo "usage: $0 ROOT VERSION FOLDER" >&2
	exit 2
fi
root=$(realpath "$1") version=$2 folder=$3
here=$(dirname "$0")
architecture=$(dpkg --print-architecture)
umask 022

strip --strip-debug "$root/usr/bin/unspool"
mv "$root/usr/share/doc/unspool/LICENSE" "$root/usr/share/doc/unspool/copyright"
gzip -9n "$root"/usr/share/man/man1/*.1
install -D -m 644 -t "$root/lib/systemd/system" "$here/systemd/unspool-agent.service"
install -D -m 644 "$here/systemd/defaults" "$root/etc/default/unspool"
mkdir -p "$root/usr/share/unspool"
cp -r "$here/kubernetes" "$root/usr/share/unspool"

# dpkg-shlibdeps insists on being in a source package.
mkdir "$root/debian"
touch "$root/debian/control"
depends=$(cd "$root" && dpkg-shlibdeps -O usr/bin/unspool)
rm -r "$root/debian"

mkdir "$root/DEBIAN"
echo /etc/default/unspool >"$root/DEBIAN/conffiles"
install -m 755 "$here/systemd/postinst" "$here/systemd/prerm" "$root/DEBIAN"
cat >"$root/DEBIAN/control" <<CONTROL
Package: unspool
Version: $version
Architecture: $architecture
Maintainer: ${DEBFULLNAME:-unspool} <${DEBEMAIL:-unspool@localhost}>
Installed-Size: $(du -sk "$root" | cut -f1)
Depends: ${depends#shlibs:Depends=}
Recommends: ca-certificates
Section: devel
Priority: optional
Description: eBPF profiler for native code and managed runtimes
 Samples whole mixed stacks with no frame pointers and no change to the target.
 The service unspool-agent profiles a node continuously once it is enabled.
CONTROL
chmod -R go=u-w "$root"
dpkg-deb --root-owner-group -Zzstd --build "$root" "$folder/unspool_${version}_$architecture.deb" >&2
