/* Finds the unwinder's function that begins each throw of C++, and spells the thrown types. */
#include "base/text.h"
#include "cxx_hooks.h"
#include "hooks/cxx_stripped.h"
#include "hooks/source.h"
#include "object/constants.h"
#include "object/demangle.h"

#define RAISE "_Unwind_RaiseException"

static void note_unwinder(void *arg, const char *library)
{
	*(bool *)arg |= starts_with(library, "libgcc_s") || starts_with(library, "libunwind");
}

/* An unwinder that is linked in comes with code that has handlers, and needs no library. */
static bool may_hold_unwinder(struct object *object)
{
	bool needs_library = false;

	object_each_dynamic_string(object, DT_NEEDED, note_unwinder, &needs_library);
	return !needs_library && object_has_section(object, ".gcc_except_table");
}

static u64 find_private_raise(struct hook_search *search)
{
	struct object *object = search->file->object;
	struct object_symbol symbol;
	bool has_symbol = object_find_symbol(object, RAISE, &symbol), can_throw = false;
	u64 raise;

	object_end_search(object);
	if (has_symbol)
		return symbol.address;
	raise = cxx_find_stripped_raise(search->file, &can_throw);
	if (!raise && can_throw)
		hook_search_refuse(search, HOOKED_EXCEPTION,
				   "its C++ runtime has no symbol for " RAISE
				   "; install its debug file");
	return raise;
}

static void find(struct hook_search *search)
{
	struct object *object = search->file->object;
	struct hook hook = { .event = HOOKED_EXCEPTION };

	if (!hook_search_wants(search, HOOKED_EXCEPTION))
		return;
	hook.address = object_export_address(object, RAISE);
	if (!hook.address && may_hold_unwinder(object))
		hook.address = find_private_raise(search);
	if (hook.address && !hook_search_add_entry(search, &hook))
		hook_search_refuse(search, HOOKED_EXCEPTION,
				   "no probe can stand in " RAISE ", where C++ throws");
}

/* GCC puts a star before the name of a type that is local to its file. */
static char *class_name(const char *copied)
{
	static const char prefix[] = "typeinfo name for ";
	AUTO_FREE char *symbol = xformat("_ZTS%s", copied + (*copied == '*'));
	AUTO_FREE char *text = demangle(symbol);

	return xdup_string(starts_with(text, prefix) ? text + strlen(prefix) : copied);
}

static char *class_in_file(struct object *object, u64 address, u64 place)
{
	AUTO_FREE char *name = NULL;

	/* A pointer that the loader has never touched needed no relocation. */
	if (place == CXX_AT_POINTER_TO_NAME &&
	    object_read(object, address, &address, sizeof(address)))
		return NULL;
	name = object_copy_text(object, address, CLASS_NAME_SIZE);
	return name ? class_name(name) : NULL;
}

static bool hides(const struct symbol *frame, const struct symbol *probed)
{
	static const char *const names[] = {
		"__cxa_throw",
		"__cxa_rethrow",
		"__cxa_rethrow_primary_exception",
		"_Unwind_Resume_or_Rethrow",
		"std::rethrow_exception",
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		if (!strcmp(frame->name, names[i]))
			return true;
	}
	return hook_is_probed_frame(frame, probed);
}

const struct hook_source cxx_hooks = {
	.owner = OWNER_NATIVE,
	.find = find,
	.class_name = class_name,
	.class_in_file = class_in_file,
	.hides = hides,
};
