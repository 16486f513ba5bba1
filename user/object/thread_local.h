/* How a file's own code finds a thread-local variable. Addresses are the file's own. */
#pragma once

#include "object/object.h"
#include "tls.h"

/*
 * For a variable that the file exports, or takes from another. False if it is in a library, and
 * this file has no relocation that leads to it.
 */
bool object_find_thread_local(struct object *object, const char *name, struct tls_place *out);
