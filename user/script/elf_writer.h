/* Writes a script's programs as a BPF ELF object, which libbpf can link with the unwinder. */
#pragma once

#include "script/layout.h"

/* `map_fds` has a descriptor for each slot that the script uses. The caller frees `image`. */
int script_write_elf(const struct script *script, const int map_fds[SLOT_COUNT], char **image,
		     size_t *size);
