/* The BPF objects that are built into the binary, as the bytes of ELF files. */
#pragma once

#include "frame.h"

struct image {
	char *bytes;
	size_t size;
};

/* The unwinder with its programs, linked with a script's object unless `script` is NULL. */
int image_init(struct image *image, const void *script, size_t script_size);
void image_deinit(struct image *image);

/*
 * A copy in which the loop of a walk calls the steps of these runtimes only. libbpf leaves out the
 * functions that a program cannot reach, so the verifier never sees the steps of the others.
 */
void image_select(const struct image *image, owner_set owners, struct image *out);
/* The runtimes that need no function but those of these runtimes and of native code. */
owner_set image_owners_served(owner_set owners);

/* The object of bpf/dispatch/. */
const void *image_of_dispatchers(size_t *size);
/* The object of bpf/peek/. */
const void *image_of_peek(size_t *size);
