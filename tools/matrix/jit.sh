#!/bin/sh
# .NET, whose perf map the JIT tests read.
exec "$(dirname "$0")/install.sh" dotnet-8 dotnet-sdk=8 dotnet-runtime=8
