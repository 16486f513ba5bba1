/* How much of the kernel's memory BPF maps take. */
#pragma once

#include <stddef.h>

/* The bytes of all the maps that this process has a descriptor of. */
size_t map_memory_held(void);
