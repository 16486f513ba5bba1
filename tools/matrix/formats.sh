#!/bin/sh
# Other projects' readers of unspool's exports: speedscope from npm, and from Maven the JFR parsers
# of JDK Mission Control and async-profiler.
set -eu

matrix=${UNSPOOL_MATRIX:-/opt/unspool-matrix}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$matrix"
cd "$work"

if [ ! -d "$matrix/speedscope" ]; then
	tar -xzf "$(npm pack --silent speedscope@1.25.0)"
	mv package/dist/release "$matrix/speedscope"
fi
if [ ! -d "$matrix/jfr-readers" ]; then
	for artifact in tools.profiler:jfr-converter:4.1 org.openjdk.jmc:flightrecorder:9.0.0 \
		org.openjdk.jmc:common:9.0.0 org.owasp.encoder:encoder:1.2.3 org.lz4:lz4-java:1.8.0; do
		mvn --quiet dependency:copy -Dartifact="$artifact" -DoutputDirectory=jars \
			-Dmdep.stripVersion=true
	done
	mv jars "$matrix/jfr-readers"
fi
