#!/bin/busybox sh
# shellcheck shell=dash
# The guest's first process: mounts the host's root under a scratch layer, and runs the job.
# If there is a disk, that is the root, and only some folders come from the host.
set -e
/bin/busybox --install -s /bin
mkdir -p /dev /disk /host /scratch /root
mount -t devtmpfs dev /dev
for module in /boot-modules/*.ko; do
	[ ! -e "$module" ] || insmod "$module" # a kernel may have all of them built in
done
ip link set lo up

# The host saves the machine here, and every run resumes from this point. QEMU cannot save it
# once a shared folder is mounted.
echo "guest: booted"
read -r _

share() {
	mkdir -p "$2"
	mount -t 9p -o "trans=virtio,version=9p2000.L,msize=512000$3" "$1" "$2"
}
system() {
	mkdir -p "/root$2"
	mount -t "$1" "$1" "/root$2"
}
layer() {
	mkdir -p "$2" "/scratch$1/upper" "/scratch$1/work"
	mount -t overlay -o "lowerdir=$1,upperdir=/scratch$1/upper,workdir=/scratch$1/work" root "$2"
}
share host /host ,ro,cache=loose
share job /job
mount -t tmpfs -o size=75% scratch /scratch
if [ -e /job/folders ]; then
	mount -t ext4 -o ro /dev/vda /disk
	layer /disk /root
	layer /host /host-layer
	while read -r folder; do
		mkdir -p "/root$folder"
		mount --bind "/host-layer$folder" "/root$folder"
	done </job/folders
else
	layer /host /root
fi
system proc /proc
system sysfs /sys
system devtmpfs /dev
system devpts /dev/pts
system tmpfs /dev/shm
system tmpfs /run
system cgroup2 /sys/fs/cgroup
system bpf /sys/fs/bpf
system debugfs /sys/kernel/debug
system tracefs /sys/kernel/tracing
ln -s /proc/self/fd /root/dev/fd
ln -s fd/0 /root/dev/stdin
ln -s fd/1 /root/dev/stdout
ln -s fd/2 /root/dev/stderr
mkdir /root/run/job
mount --move /job /root/run/job
share out /root/run/out
cp /bin/busybox /root/run/busybox
# Not chroot: container runtimes need a root that they can pivot away from.
exec switch_root /root /run/busybox sh /run/job/job.sh
