/* The BPF objects that are built into the binary, as the bytes of ELF files. */
#pragma once

#include <linux/bpf.h>

#include "frame.h"

struct bpf_object;
struct bpf_program;

/* The same programs, with what newer verifiers allow and without. */
enum bpf_build {
	BUILD_FULL,
	BUILD_BASIC,
};

struct image {
	char *bytes;
	size_t size;
};

/* The unwinder with its programs, linked with a script's object unless `script` is NULL. */
int image_init(struct image *image, enum bpf_build build, const void *script, size_t script_size);
void image_deinit(struct image *image);

/*
 * A copy in which the loop of a walk calls the steps of these runtimes only. libbpf leaves out the
 * functions that a program cannot reach, so the verifier never sees the steps of the others.
 */
void image_select(const struct image *image, owner_set owners, struct image *out);
/* The runtimes that need no function but those of these runtimes and of native code. */
owner_set image_owners_served(owner_set owners);

/* The objects of bpf/dispatch/. Each has the same small program for several types. */
enum small_image {
	IMAGE_DISPATCHERS,
	IMAGE_COOKIE_GIVERS,
};

/* Opens such an object, in which only `*program`, the one of this type, will be loaded. */
int image_open_one(enum small_image image, enum bpf_prog_type type, struct bpf_object **object,
		   struct bpf_program **program);
/* The object of bpf/peek/. */
const void *image_of_peek(size_t *size);
