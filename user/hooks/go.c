#include "hooks/source.h"

static void find(struct hook_search *search UNUSED)
{
}

const struct hook_source go_hooks = { .owner = OWNER_GO, .find = find };
