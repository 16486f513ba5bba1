#include "hooks/source.h"

static void find(struct hook_search *search UNUSED)
{
}

const struct hook_source cpython_hooks = { .owner = OWNER_CPYTHON, .find = find };
