#include "runtime/common/mutex_size.h"

/* glibc, musl and Bionic agree. */
u32 mutex_size_in(struct object *object UNUSED)
{
	return 40;
}
