#!/bin/sh
# Newer releases of tcmalloc and mimalloc than Debian has, and a Redis that inlines jemalloc.
set -eu

"$(dirname "$0")/install.sh" allocators gperftools mimalloc
"$(dirname "$0")/install.sh" redis-8.8 redis-server=8.8
