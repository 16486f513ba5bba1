#!/bin/sh
# usage: under_systemd.sh PACKAGE RESULTS COMMAND...
# In a guest: runs the package's unit beside COMMAND, and copies what it recorded to RESULTS.
set -eu
: "${UNSPOOL_GUEST:?this changes the system, so it runs only in a guest}"
package=$1 results=$2
shift 2

dpkg-deb --extract "$package" /run/package
cp /run/package/usr/bin/unspool /usr/bin/
echo 'UNSPOOL_AGENT_OPTIONS=-F 99 -d 20 --interval 5s' >/etc/default/unspool

# With only these units, systemd starts nothing else.
units=/run/package/lib/systemd/system
printf '[Unit]\nDefaultDependencies=no\n' | tee $units/sysinit.target >$units/basic.target
printf '[Service]\nUser=nobody\nExecStart=%s\n' "$*" >$units/target.service
mkdir $units/unspool-agent.service.d
cat >$units/unspool-agent.service.d/once.conf <<END
[Unit]
Wants=target.service
After=target.service
SuccessAction=exit-force
FailureAction=exit-force
[Service]
Restart=no
StandardOutput=file:/run/agent.log
END

trap 'cat /run/agent.log' EXIT
container=test SYSTEMD_UNIT_PATH=$units unshare --pid --fork --mount-proc \
	/lib/systemd/systemd --unit=unspool-agent.service
cp /var/lib/unspool/*.data "$results"
