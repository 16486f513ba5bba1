#include "hooks/source.h"

static void find(struct hook_search *search)
{
	struct hook hook = { .event = HOOKED_EXCEPTION };

	if (!hook_search_wants(search, HOOKED_EXCEPTION))
		return;
	hook.address = object_export_address(search->file->object, "__cxa_throw");
	if (hook.address)
		hook_search_add_entry(search, &hook);
}

const struct hook_source cxx_hooks = { .owner = OWNER_NATIVE, .find = find };
