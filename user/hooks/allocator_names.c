#include "hooks/allocator_names.h"

#include <string.h>

#include "base/util.h"

/*
 * `arguments` has a letter for each, up to the last that matters:
 *
 *   b  a block that is given up     n  a count of elements     o  where the new block is stored
 *   s  a size in bytes              -  anything else
 */
struct named_function {
	const char *name;
	const char *arguments;
	enum allocator_action action;
};

static const struct named_function c_functions[] = {
	{ "malloc", "s", ACTION_ALLOCATE },
	{ "calloc", "ns", ACTION_ALLOCATE },
	{ "realloc", "bs", ACTION_ALLOCATE },
	{ "reallocarray", "bns", ACTION_ALLOCATE },
	{ "reallocf", "bs", ACTION_REPLACE },
	{ "posix_memalign", "o-s", ACTION_ALLOCATE },
	{ "aligned_alloc", "-s", ACTION_ALLOCATE },
	{ "memalign", "-s", ACTION_ALLOCATE },
	{ "valloc", "s", ACTION_ALLOCATE },
	{ "pvalloc", "s", ACTION_ALLOCATE },
	{ "free", "b", ACTION_FREE },
	{ "cfree", "b", ACTION_FREE },
	{ "free_sized", "b", ACTION_FREE },
	{ "free_aligned_sized", "b", ACTION_FREE },
	{ 0 },
};

static const struct named_function mapping_functions[] = {
	{ "mmap", "bs", ACTION_MAP },
	{ "mmap64", "bs", ACTION_MAP },
	{ "mremap", "b-s", ACTION_REMAP },
	{ "munmap", "b", ACTION_UNMAP },
	{ 0 },
};

/* The last four are what redis adds to its own copy. */
static const struct named_function jemalloc_functions[] = {
	{ "mallocx", "s", ACTION_ALLOCATE },
	{ "rallocx", "bs", ACTION_ALLOCATE },
	{ "dallocx", "b", ACTION_FREE },
	{ "sdallocx", "b", ACTION_FREE },
	{ "sdallocx_noflags", "b", ACTION_FREE },
	{ "malloc_with_usize", "s", ACTION_ALLOCATE },
	{ "calloc_with_usize", "ns", ACTION_ALLOCATE },
	{ "realloc_with_usize", "bs", ACTION_ALLOCATE },
	{ "free_with_usize", "b", ACTION_FREE },
	{ 0 },
};

static const struct named_function tcmalloc_functions[] = {
	{ "malloc_skip_new_handler", "s", ACTION_ALLOCATE },
	{ "new", "s", ACTION_ALLOCATE },
	{ "new_nothrow", "s", ACTION_ALLOCATE },
	{ "new_aligned", "s", ACTION_ALLOCATE },
	{ "new_aligned_nothrow", "s", ACTION_ALLOCATE },
	{ "newarray", "s", ACTION_ALLOCATE },
	{ "newarray_nothrow", "s", ACTION_ALLOCATE },
	{ "newarray_aligned", "s", ACTION_ALLOCATE },
	{ "newarray_aligned_nothrow", "s", ACTION_ALLOCATE },
	{ 0 },
};

/* Each that allocates can also have "heap_" or "theap_" before it, and then takes a heap first. */
static const struct named_function mimalloc_functions[] = {
	{ "malloc_small", "s", ACTION_ALLOCATE },
	{ "malloc_aligned", "s", ACTION_ALLOCATE },
	{ "malloc_aligned_at", "s", ACTION_ALLOCATE },
	{ "mallocn", "ns", ACTION_ALLOCATE },
	{ "zalloc", "s", ACTION_ALLOCATE },
	{ "zalloc_small", "s", ACTION_ALLOCATE },
	{ "zalloc_aligned", "s", ACTION_ALLOCATE },
	{ "zalloc_aligned_at", "s", ACTION_ALLOCATE },
	{ "calloc_aligned", "ns", ACTION_ALLOCATE },
	{ "calloc_aligned_at", "ns", ACTION_ALLOCATE },
	{ "realloc_aligned", "bs", ACTION_ALLOCATE },
	{ "realloc_aligned_at", "bs", ACTION_ALLOCATE },
	{ "reallocn", "bns", ACTION_ALLOCATE },
	{ "rezalloc", "bs", ACTION_ALLOCATE },
	{ "rezalloc_aligned", "bs", ACTION_ALLOCATE },
	{ "rezalloc_aligned_at", "bs", ACTION_ALLOCATE },
	{ "recalloc", "bns", ACTION_ALLOCATE },
	{ "recalloc_aligned", "bns", ACTION_ALLOCATE },
	{ "recalloc_aligned_at", "bns", ACTION_ALLOCATE },
	{ "aligned_recalloc", "bns", ACTION_ALLOCATE },
	{ "aligned_offset_recalloc", "bns", ACTION_ALLOCATE },
	{ "alloc_new", "s", ACTION_ALLOCATE },
	{ "alloc_new_n", "ns", ACTION_ALLOCATE },
	{ "new", "s", ACTION_ALLOCATE },
	{ "new_n", "ns", ACTION_ALLOCATE },
	{ "new_nothrow", "s", ACTION_ALLOCATE },
	{ "new_aligned", "s", ACTION_ALLOCATE },
	{ "new_aligned_nothrow", "s", ACTION_ALLOCATE },
	{ "new_realloc", "bs", ACTION_ALLOCATE },
	{ "new_reallocn", "bns", ACTION_ALLOCATE },
	{ "umalloc", "s", ACTION_ALLOCATE },
	{ "umalloc_small", "s", ACTION_ALLOCATE },
	{ "umalloc_aligned", "s", ACTION_ALLOCATE },
	{ "uzalloc_small", "s", ACTION_ALLOCATE },
	{ "uzalloc_aligned", "s", ACTION_ALLOCATE },
	{ "ucalloc", "ns", ACTION_ALLOCATE },
	{ "urealloc", "bs", ACTION_ALLOCATE },
	{ "ufree", "b", ACTION_FREE },
	{ "free_small", "b", ACTION_FREE },
	{ "free_size", "b", ACTION_FREE },
	{ "free_aligned", "b", ACTION_FREE },
	{ "free_size_aligned", "b", ACTION_FREE },
	{ 0 },
};

/* mimalloc has its own, into which its malloc may have been compiled. */
static const struct named_function text_functions[] = {
	{ "strdup", "s", ACTION_COPY_TEXT },
	{ "strndup", "sn", ACTION_COPY_TEXT },
	{ 0 },
};

static const struct named_function any_new = { .arguments = "s" };
static const struct named_function any_delete = { .arguments = "b", .action = ACTION_FREE };

static const struct named_function *find_in(const struct named_function *table, const char *name)
{
	while (table->name && strcmp(table->name, name) != 0)
		table++;
	return table->name ? table : NULL;
}

/* The forms that the standard lets a program replace. Placement new is none of them. */
static const struct named_function *find_operator(const char *name)
{
	bool is_new = starts_with(name, "_Znwm") || starts_with(name, "_Znam");
	static const char *const optional[] = { "m", "St11align_val_t", "RKSt9nothrow_t" };

	if (!is_new && !starts_with(name, "_ZdlPv") && !starts_with(name, "_ZdaPv"))
		return NULL;
	name += strlen(is_new ? "_Znwm" : "_ZdlPv");
	for (size_t i = is_new; i < ARRAY_SIZE(optional); i++)
		name += starts_with(name, optional[i]) ? strlen(optional[i]) : 0;
	return *name ? NULL : is_new ? &any_new : &any_delete;
}

static const struct named_function *find_named(const char *name, u32 interfaces)
{
	static const struct {
		enum allocator_interface interface;
		const struct named_function *table;
	} tables[] = {
		{ INTERFACE_C, c_functions },
		{ INTERFACE_MAPPINGS, mapping_functions },
		{ INTERFACE_JEMALLOC, jemalloc_functions },
		{ INTERFACE_TCMALLOC, tcmalloc_functions },
		{ INTERFACE_MIMALLOC, mimalloc_functions },
		{ INTERFACE_TEXTS, text_functions },
	};
	const struct named_function *found =
		interfaces & INTERFACE_OPERATORS ? find_operator(name) : NULL;

	for (size_t i = 0; i < ARRAY_SIZE(tables) && !found; i++)
		found = interfaces & tables[i].interface ? find_in(tables[i].table, name) : NULL;
	if (!found && interfaces & INTERFACE_TCMALLOC && starts_with(name, "delete") &&
	    !strchr(name, '.'))
		return &any_delete;
	return found;
}

static u8 register_of(const struct named_function *function, char letter, int first)
{
	const char *found = strchr(function->arguments, letter);

	return found ? CALL_ARGUMENT(first + found - function->arguments) : PLACE_NOTHING;
}

bool allocator_name_signature(const char *name, u32 interfaces, struct allocator_signature *out)
{
	bool takes_heap = interfaces & INTERFACE_MIMALLOC &&
			  (starts_with(name, "heap_") || starts_with(name, "theap_"));
	const struct named_function *function =
		find_named(takes_heap ? strchr(name, '_') + 1 : name, interfaces);

	/* mi_heap_new makes a heap, and mi_heap_free frees one. */
	if (!function ||
	    (takes_heap && (function->action == ACTION_FREE || starts_with(function->name, "new"))))
		return false;
	*out = (struct allocator_signature){ .action = function->action,
					     .block = register_of(function, 'b', takes_heap),
					     .count = register_of(function, 'n', takes_heap),
					     .size = register_of(function, 's', takes_heap),
					     .out = register_of(function, 'o', takes_heap) };
	return true;
}
