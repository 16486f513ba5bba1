#include "jit_fuzz.h"

#include "runtime/jit/perf_map.h"

FUZZ_GROWING_FILE(perf_map)
