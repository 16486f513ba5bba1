#!/bin/sh
# Newer releases of tcmalloc and mimalloc than Debian has.
set -eu

"$(dirname "$0")/install.sh" allocators gperftools mimalloc
