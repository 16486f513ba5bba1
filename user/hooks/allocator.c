#include "hooks/source.h"

static void find(struct hook_search *search UNUSED)
{
}

const struct hook_source allocator_hooks = { .owner = OWNER_NATIVE, .find = find };
