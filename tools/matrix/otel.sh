#!/bin/sh
# A tracer for `make matrix` that publishes OpenTelemetry's thread context.
set -eu

"$(dirname "$0")/install.sh" ddtrace python=3.12 pip
"${UNSPOOL_MATRIX:-/opt/unspool-matrix}/ddtrace/bin/python3" -m pip install --quiet \
	--root-user-action ignore --only-binary :all: "ddtrace==4.16.*"
