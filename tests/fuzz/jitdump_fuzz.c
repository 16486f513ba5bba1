#include "jit_fuzz.h"

#include "runtime/jit/jitdump.h"

FUZZ_GROWING_FILE(jitdump)
