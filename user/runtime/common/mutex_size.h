/* The size of a pthread_mutex_t, which moves the members behind one in a runtime's structures. */
#pragma once

#include "object/object.h"

/* That of the C library for which the file was built. */
u32 mutex_size_in(struct object *object);
