/* Finds _Unwind_RaiseException() in a file that has a C++ runtime linked in, and no symbols. */
#pragma once

#include "kernel/probe_files.h"

/* Its address, or 0. `*can_throw` is set if the file has code that makes a C++ exception. */
u64 cxx_find_stripped_raise(struct probe_file *file, bool *can_throw);
