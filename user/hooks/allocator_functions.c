#include "hooks/allocator_functions.h"

#include <elf.h>

#include "base/text.h"
#include "hooks/allocator_names.h"
#include "object/constants.h"
#include "object/linkage.h"

#define PREFIX_LIMIT 16
#define FUNCTION_LIMIT 512
#define SIZED_DELETE "_ZdlPvm"

enum allocator_id {
	JEMALLOC,
	TCMALLOC,
	MIMALLOC,
	GLIBC,
	MUSL,
	ALLOCATOR_COUNT
};

#define C_LIBRARIES (1U << GLIBC | 1U << MUSL)

static const struct allocator {
	const char *name;
	const char *prefix; /* of the names under which it also offers its functions */
	u32 interface;	    /* what it has beyond C's functions and the operators */
} allocators[ALLOCATOR_COUNT] = {
	[JEMALLOC] = { "jemalloc", "je_", INTERFACE_JEMALLOC },
	[TCMALLOC] = { "tcmalloc", "tc_", INTERFACE_TCMALLOC },
	[MIMALLOC] = { "mimalloc", "mi_", INTERFACE_MIMALLOC | INTERFACE_TEXTS },
	[GLIBC] = { .name = "glibc's malloc" },
	[MUSL] = { .name = "musl's malloc" },
};

/* Texts by which each is known, even if it is stripped. */
static const char *const marks[ALLOCATOR_COUNT] = {
	[JEMALLOC] = "<jemalloc>: ",	 [TCMALLOC] = "TCMALLOC_TRANSFER_NUM_OBJ",
	[MIMALLOC] = "mimalloc: ",	 [GLIBC] = "double free or corruption (out)",
	[MUSL] = "No error information",
};

struct prefix {
	char *text;
	enum allocator_id allocator;
};

struct function_search {
	struct allocator_functions *functions;
	u32 present; /* a bit for each enum allocator_id */
	u32 plain_interfaces;
	VEC(struct prefix) prefixes;
	bool allocates[ALLOCATOR_COUNT + 1];
	bool has_other_frees; /* than C's, which a stripped program may be alone in exporting */
};

/* The index in `allocates` of the functions without a prefix. */
#define PLAIN ALLOCATOR_COUNT

static void function_search_deinit(struct function_search *s)
{
	vec_for_each(prefix, &s->prefixes)
		free(prefix->text);
	vec_free(&s->prefixes);
}

void allocator_functions_deinit(struct allocator_functions *functions)
{
	vec_free(&functions->list);
	vec_free(&functions->page_sources);
	vec_free(&functions->slow_paths);
}

struct allocator_function *allocator_function_at(const struct allocator_functions *functions,
						 u64 address)
{
	vec_for_each(function, &functions->list) {
		if (function->address == address)
			return function;
	}
	return NULL;
}

bool allocator_signature_of_import(const char *name, struct allocator_signature *out)
{
	return allocator_name_signature(name, INTERFACE_C | INTERFACE_MAPPINGS, out);
}

/* A build of jemalloc can have any prefix, as Rust's _rjem_. Its variable malloc_conf shows it. */
static int note_prefix(void *arg, const struct object_symbol *symbol)
{
	struct function_search *s = arg;
	size_t size = strlen(symbol->name) - strlen("malloc_conf");

	if (symbol->type == STT_OBJECT && ends_with(symbol->name, "_malloc_conf") &&
	    s->prefixes.count < PREFIX_LIMIT)
		vec_push(&s->prefixes, { xdup(symbol->name, size), JEMALLOC });
	return 0;
}

static void add_function(struct function_search *s, const struct object_symbol *symbol,
			 struct allocator_signature signature, int allocator)
{
	struct allocator_functions *functions = s->functions;
	struct allocator_function *known = allocator_function_at(functions, symbol->address);
	bool is_operator = starts_with(symbol->name, "_Z");

	s->allocates[allocator] |= !is_operator && signature.action == ACTION_ALLOCATE;
	s->has_other_frees |= allocator != PLAIN || !strcmp(symbol->name, "sdallocx") ||
			      !strcmp(symbol->name, SIZED_DELETE);
	if (known)
		known->is_operator &= is_operator;
	else if (functions->list.count < FUNCTION_LIMIT)
		vec_push(&functions->list,
			 { symbol->address, signature, .is_operator = is_operator });
}

static void note_slow_path(struct allocator_functions *functions,
			   const struct object_symbol *symbol)
{
	static const char *const names[] = { "malloc_default", "free_default", "sdallocx_default" };
	const char *prefix = strstr(symbol->name, "je_"), *name = symbol->name;

	for (; prefix; prefix = strstr(name, "je_"))
		name = prefix + strlen("je_");
	for (size_t i = 0; i < ARRAY_SIZE(names) && functions->slow_paths.count < FUNCTION_LIMIT;
	     i++) {
		if (!strcmp(name, names[i]))
			vec_push(&functions->slow_paths, { symbol->address, .frees = i > 0 });
	}
}

static int note_function(void *arg, const struct object_symbol *symbol)
{
	struct function_search *s = arg;
	struct allocator_signature signature;

	if (symbol->type != STT_FUNC)
		return 0;
	if (allocator_name_signature(symbol->name, s->plain_interfaces, &signature))
		add_function(s, symbol, signature, PLAIN);
	vec_for_each(prefix, &s->prefixes) {
		if (starts_with(symbol->name, prefix->text) &&
		    allocator_name_signature(symbol->name + strlen(prefix->text),
					     INTERFACE_C | allocators[prefix->allocator].interface,
					     &signature))
			add_function(s, symbol, signature, prefix->allocator);
	}
	if (s->present >> JEMALLOC & 1)
		note_slow_path(s->functions, symbol);
	if (s->present >> TCMALLOC & 1 && strstr(symbol->name, "Allocator") &&
	    (strstr(symbol->name, "SysAllocator") || strstr(symbol->name, "PagesAllocator")))
		vec_push(&s->functions->page_sources, symbol->address);
	return 0;
}

static void prepare(struct function_search *s, bool has_c_library)
{
	/* Other allocators offer jemalloc's functions too. */
	s->plain_interfaces = INTERFACE_C | INTERFACE_JEMALLOC;
	/* Another file's mmap passes its calls on to the C library, and C++'s own new to malloc. */
	if (has_c_library || s->present >> TCMALLOC & 1)
		s->plain_interfaces |= INTERFACE_MAPPINGS;
	if (!(s->present & C_LIBRARIES))
		s->plain_interfaces |= INTERFACE_OPERATORS;
	if (s->present >> MIMALLOC & 1)
		s->plain_interfaces |= INTERFACE_TEXTS;
	for (int id = 0; id < ALLOCATOR_COUNT; id++) {
		if (!(s->present >> id & 1) || !allocators[id].prefix)
			continue;
		s->plain_interfaces |= INTERFACE_OPERATORS;
		vec_push(&s->prefixes, { xdup_string(allocators[id].prefix), id });
	}
}

static u32 find_allocators(struct object *object, bool has_c_library)
{
	u32 present = object_find_texts(object, marks, ALLOCATOR_COUNT);

	/* Only a program that looks for allocators has the texts of all, as this one does. */
	if (present == (1U << ALLOCATOR_COUNT) - 1)
		present = 1U << GLIBC;
	if (!has_c_library)
		present &= ~C_LIBRARIES;
	/* CPython compiles its mimalloc into its callers, so what that frees cannot be seen. */
	if (object_export_address(object, "Py_Initialize"))
		present &= ~(1U << MIMALLOC);
	return present;
}

static int count_symbol(void *count, const struct object_symbol *symbol UNUSED)
{
	++*(size_t *)count;
	return 0;
}

static bool has_only_exports(struct object *object)
{
	size_t all = 0, exported = 0;

	object_each_symbol(object, count_symbol, &all);
	object_each_export(object, count_symbol, &exported);
	return all <= exported;
}

/* An allocator of which only some functions have symbols counts as one that has none. */
static void name_allocators(const struct function_search *s, bool is_stripped)
{
	struct allocator_functions *functions = s->functions;

	for (int id = 0; id < ALLOCATOR_COUNT; id++) {
		bool has_symbols = s->allocates[id] || s->allocates[PLAIN];

		if (!(s->present >> id & 1))
			continue;
		if (has_symbols)
			functions->name = functions->name ?: allocators[id].name;
		if (!has_symbols || (is_stripped && allocators[id].prefix && !s->has_other_frees))
			functions->unfound = functions->unfound ?: allocators[id].name;
	}
}

void allocator_functions_init(struct allocator_functions *functions, struct probe_file *file)
{
	CLEANUP(function_search_deinit) struct function_search s = { .functions = functions };
	CLEANUP(linkage_deinit) struct linkage linkage = { 0 };
	struct object *object = file->object;
	bool exports_malloc = object_export_address(object, "malloc");
	bool is_c_library = exports_malloc && object_export_address(object, "__libc_start_main");
	bool is_static, is_stripped = false;

	*functions = (struct allocator_functions){ .file = file };
	/* glibc's dynamic linker has a small malloc for its own start. */
	if (object_export_address(object, "_rtld_global"))
		return;
	object_read_linkage(object, &linkage);
	is_static = linkage.is_program && !linkage.needs.count;
	s.present = find_allocators(object, is_c_library || is_static);
	functions->is_only_go = !s.present && is_static && object_is_go(object);
	if (functions->is_only_go || (!s.present && !exports_malloc && !is_static))
		return;
	prepare(&s, is_c_library || is_static);
	functions->is_own_library = exports_malloc && !linkage.is_program && !is_c_library;
	if (is_c_library) {
		object_each_export(object, note_function, &s);
	} else {
		if (s.present >> JEMALLOC & 1)
			object_each_symbol(object, note_prefix, &s);
		object_each_symbol(object, note_function, &s);
		is_stripped = has_only_exports(object);
		object_end_search(object);
	}
	vec_sort(&functions->list, compare_leading_u64);
	name_allocators(&s, is_stripped);
	/* musl has no text that is in every program. */
	if (!s.present && is_stripped && !functions->list.count)
		functions->unfound = "the C library's malloc";
}
