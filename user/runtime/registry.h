/* The runtimes of include/runtimes.h, and which of them a file holds. */
#pragma once

#include "runtime/runtime.h"

/* NULL for OWNER_NATIVE, and for a number that this build lacks. */
const struct runtime_ops *runtime_of(enum owner owner);

/* The runtimes that an object holds or launches. No other thread may use it meanwhile. */
owner_set runtimes_expected_of(struct object *object);
/* The same guess from a file's name alone. */
owner_set runtimes_expected_by_name(const char *path);
/* Those that have a usual name. */
owner_set runtimes_in_common_use(void);

/* The runtime after `owner`, from the highest rank down. OWNER_NATIVE begins and ends the round. */
enum owner runtime_next(enum owner owner);

#define for_each_runtime(owner)                                                                    \
	for (enum owner owner = runtime_next(OWNER_NATIVE); owner; owner = runtime_next(owner))

/* The runtimes in a file that has an object. The first call has each of them analyse it. */
owner_set runtimes_to_attach(struct file_cache *cache, struct shared_file *file);
/* Those of them that a walk of the file needs, which leaves out any that `is_native`. */
owner_set runtimes_in_file(struct file_cache *cache, struct shared_file *file);

/*
 * Lets the kernel walk the file in any process that maps it, if it has its table and the runtime in
 * it allows that. Gives the runtime whose step those walks need, if this call announced one.
 */
owner_set runtimes_announce_file(struct file_cache *cache, struct shared_file *file);
