#include "hooks/source.h"

static void find(struct hook_search *search UNUSED)
{
}

const struct hook_source hotspot_hooks = { .owner = OWNER_HOTSPOT, .find = find };
