/* The BPF object that is built into the binary, alone or linked with a script's. */
#pragma once

#include <bpf/libbpf.h>

/* `script` may be NULL. The caller frees `*bytes`, after the object is closed. */
int image_open(const void *script, size_t script_size, struct bpf_object **out, char **bytes);
