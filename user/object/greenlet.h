/* Frame layouts for Python's greenlet module, whose own CFI knows nothing of its switches. */
#pragma once

#include "object/cfi_builder.h"
#include "object/object.h"

/* Overrides the rules of the module's entry and switch. It does nothing for another object. */
void greenlet_override_rules(struct object *object, struct cfi_builder *builder);
