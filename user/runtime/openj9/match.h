/* Recognises OpenJ9, on every architecture. */
#pragma once

#include "object/object.h"

static inline bool openj9_match(struct object *object)
{
	struct object_symbol symbol;

	return object_find_export(object, "J9_CreateJavaVM", &symbol);
}
