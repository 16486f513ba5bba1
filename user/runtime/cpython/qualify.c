#include "runtime/cpython/qualify.h"

#include "base/vec.h"
#include "runtime/common/code_cache.h"

/* What one search may look at, how deep it may go, and how many names are kept. */
#define OBJECT_LIMIT 20000
#define DEPTH_LIMIT 12
#define NAME_LIMIT 100000

#define CO_OPTIMIZED 1 /* of a function, and not of a class body */
#define TPFLAGS_HEAPTYPE (1UL << 9)
#define TPFLAGS_TYPE_SUBCLASS (1UL << 31)

/* Objects that hold a function in the words behind their header, and in which of them. */
static const struct {
	const char *type;
	u32 words;
} wrappers[] = {
	{ "cell", 1 },	 { "classmethod", 1 }, { "staticmethod", 1 },
	{ "method", 1 }, { "property", 7 },    { "functools._lru_cache_wrapper", 1 << 9 },
};

/* An object to look at; for a code object, with what precedes its own name. */
struct lead {
	u64 object;
	u32 depth;
	char *prefix;
};

struct search {
	struct cpython_qualifier *qualifier;
	struct cpython_objects *objects;
	const struct cpython_heap *heap;
	const struct cpython_offsets *at;
	const struct cpython_object_offsets *in;
	VEC(struct lead) leads;
	struct hashmap seen;
	u32 depth; /* of the object in hand */
};

static u64 word_at(const struct search *search, u64 address)
{
	return reader_u64(search->heap->reader, address);
}

static void follow(struct search *search, u64 object, const char *prefix)
{
	if (!object || search->leads.count == OBJECT_LIMIT || search->depth == DEPTH_LIMIT ||
	    hashmap_put(&search->seen, object * 2 + !!prefix)->value++)
		return;
	vec_push(&search->leads,
		 (struct lead){ object, search->depth + 1, prefix ? xdup_string(prefix) : NULL });
}

static void follow_tuple(struct search *search, u64 tuple, const char *prefix)
{
	AUTO_VEC cpython_list items = { 0 };

	cpython_read_items(search->objects, tuple, OBJECT_LIMIT, &items);
	vec_for_each(item, &items)
		follow(search, *item, prefix);
}

static void follow_dict(struct search *search, u64 dict)
{
	AUTO_VEC cpython_list values = { 0 };

	cpython_read_values(search->objects, dict, OBJECT_LIMIT, &values);
	vec_for_each(value, &values)
		follow(search, *value, NULL);
}

static u64 key_of(const struct cpython_offsets *at, u64 code, const u64 *view)
{
	return cpython_mix(cpython_hash_code(at, view), code);
}

/* Whether `name` is the last part of `qualified`. */
static bool qualifies(const char *qualified, const char *name)
{
	const char *dot = strrchr(qualified, '.');

	return strcmp(dot ? dot + 1 : qualified, name) == 0;
}

/* Notes a code object's name, given whole or by its prefix, and follows the code nested in it. */
static void visit_code(struct search *search, u64 code, const char *whole, const char *prefix)
{
	AUTO_FREE char *name = NULL, *inner = NULL;
	struct hashmap_entry *entry;
	cpython_view view;
	bool has_locals;

	if (!cpython_read_view(search->heap, code, search->heap->layout->code_size, view) ||
	    hashmap_find(&search->qualifier->names, key_of(search->at, code, view)))
		return;
	name = cpython_read_string(search->heap, cpython_word(view, search->at->code_name));
	/* functools.wraps gives a function the name of another. */
	if (!name || (whole && !qualifies(whole, name)))
		return;
	entry = hashmap_put(&search->qualifier->names, key_of(search->at, code, view));
	entry->pointer = whole ? xdup_string(whole) : xformat("%.1000s%.1000s", prefix, name);
	search->qualifier->name_bytes += strlen(entry->pointer) + 1;

	/* As the compiler has it: a class body or a comprehension has no "<locals>". */
	has_locals = cpython_part(view, search->at->code_flags) & CO_OPTIMIZED &&
		     (name[0] != '<' || strcmp(name, "<lambda>") == 0);
	inner = xformat("%s.%s", (char *)entry->pointer, has_locals ? "<locals>." : "");
	follow_tuple(search, cpython_word(view, search->at->code_constants), inner);
}

static void visit_function(struct search *search, u64 function)
{
	AUTO_FREE char *name = cpython_read_string(
		search->heap, word_at(search, function + search->at->function_name));

	if (name)
		visit_code(search, word_at(search, function + search->in->function_code), name,
			   NULL);
	/* A decorator keeps the function that it replaced in a cell. */
	follow_tuple(search, word_at(search, function + search->in->function_closure), NULL);
}

static bool is_class(const struct search *search, u64 object)
{
	u64 type = word_at(search, object + search->at->object_type);

	return word_at(search, type + search->in->type_flags) & TPFLAGS_TYPE_SUBCLASS &&
	       word_at(search, object + search->in->type_flags) & TPFLAGS_HEAPTYPE;
}

static void follow_wrapped(struct search *search, u64 object, const char *type)
{
	u64 body = object + search->at->object_type + sizeof(u64);

	for (size_t i = 0; i < ARRAY_SIZE(wrappers); i++) {
		u32 words = strcmp(type, wrappers[i].type) == 0 ? wrappers[i].words : 0;

		for (; words; words &= words - 1)
			follow(search, word_at(search, body + __builtin_ctz(words) * sizeof(u64)),
			       NULL);
	}
}

static void visit(struct search *search, struct lead lead)
{
	char type[CPYTHON_TYPE_NAME_SIZE];

	search->depth = lead.depth;
	cpython_type_name(search->heap, lead.object, type);
	if (lead.prefix) {
		if (strcmp(type, "code") == 0)
			visit_code(search, lead.object, NULL, lead.prefix);
	} else if (strcmp(type, "function") == 0) {
		visit_function(search, lead.object);
	} else if (is_class(search, lead.object)) {
		follow_dict(search, word_at(search, lead.object + search->at->type_dict));
	} else {
		follow_wrapped(search, lead.object, type);
	}
}

/* Searches a module, unless it is as it was at the last search. */
static void search_module(struct cpython_qualifier *qualifier, struct cpython_objects *objects,
			  u64 globals)
{
	struct search search = { .qualifier = qualifier,
				 .objects = objects,
				 .heap = objects->heap,
				 .at = &objects->heap->layout->at,
				 .in = &objects->release->heap };
	u64 version = word_at(&search, globals + search.at->dict_version);

	if (qualifier->names.count + qualifier->searched.count > NAME_LIMIT)
		cpython_qualifier_deinit(qualifier);
	if (hashmap_put(&qualifier->searched, globals)->value == version)
		return;
	hashmap_put(&qualifier->searched, globals)->value = version;

	follow_dict(&search, globals);
	for (size_t i = 0; i < search.leads.count; i++) {
		visit(&search, search.leads.items[i]);
		free(search.leads.items[i].prefix);
	}
	vec_free(&search.leads);
	hashmap_deinit(&search.seen);
}

void cpython_qualify(struct cpython_qualifier *qualifier, struct cpython_objects *objects,
		     const struct frame *frame, struct cpython_code *code)
{
	const struct cpython_heap *heap = objects->heap;
	const char *qualified;
	cpython_view view;
	u64 key;

	/* The body of a module or a class has run before its function could be found. */
	if (!cpython_read_view(heap, frame->address, heap->layout->code_size, view) ||
	    !(cpython_part(view, heap->layout->at.code_flags) & CO_OPTIMIZED))
		return;
	key = key_of(&heap->layout->at, frame->address, view);
	if (!hashmap_find(&qualifier->names, key))
		search_module(qualifier, objects, CPYTHON_DATA_OBJECT(frame->data));
	qualified = hashmap_get(&qualifier->names, key);
	if (qualified && qualifies(qualified, code->name)) {
		free(code->name);
		code->name = xdup_string(qualified);
	}
}

void cpython_qualifier_deinit(struct cpython_qualifier *qualifier)
{
	hashmap_deinit_and_free(&qualifier->names);
	hashmap_deinit(&qualifier->searched);
	*qualifier = (struct cpython_qualifier){ 0 };
}

size_t cpython_qualifier_memory(const struct cpython_qualifier *qualifier)
{
	return qualifier->name_bytes + table_memory(&qualifier->names) +
	       table_memory(&qualifier->searched);
}
