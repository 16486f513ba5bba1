#include "base/cleanup.h"
#include "object/linkage.h"
#include "runtime/common/mutex_size.h"

#define IN_GLIBC 48
#define IN_MUSL_AND_BIONIC 40

/* A static program is taken to have glibc. */
u32 mutex_size_in(struct object *object)
{
	CLEANUP(linkage_deinit) struct linkage linkage = { 0 };

	object_read_linkage(object, &linkage);
	return !linkage.needs.count || linkage_needs(&linkage, "libc.so.6") ? IN_GLIBC
									    : IN_MUSL_AND_BIONIC;
}
