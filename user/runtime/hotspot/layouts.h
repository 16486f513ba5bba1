/* Publishes the rules of blobs where the step looks for them. */
#pragma once

#include "runtime/hotspot/blob.h"

struct layouts {
	struct vm *vm;
	struct hashmap digests; /* by a blob's address: the hash of the bytes that were followed */
	size_t count;
};

/* Sets the VM's `tables.buckets`. -ENOSPC if the table space is full. */
int layouts_init(struct layouts *layouts, struct vm *vm);
void layouts_deinit(struct layouts *layouts);

bool layouts_has(const struct layouts *layouts, const struct blob *blob);
/* Publishes the blob's layout, unless that is there and the code has not changed. */
void layouts_update(struct layouts *layouts, const struct blob *blob);
/* Whether the layout of a compiled frame shows that it did not have its usual size. */
bool layouts_refute_whole_frame(const struct layouts *layouts, const struct frame *frame);
