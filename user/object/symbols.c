#include "object/symbols.h"

#include <xxhash.h>

#include "base/hashmap.h"
#include "object/demangle.h"
#include "object/symbol_table.h"

#define ALIAS_LIMIT 32
#define NESTING_LIMIT 8
#define KEPT_ALIASES 4096
#define KEPT_NAME_BYTES 128 /* a typical name and its place in a hash table */

enum source {
	SOURCE_DYNAMIC,
	SOURCE_STATIC,
	SOURCE_MINI,
	SOURCE_DEBUG,
	SOURCE_COUNT,
};

struct function {
	u64 address;
	u32 size;
	u32 index : 24;
	u32 source : 8;
};

struct source_table {
	struct symbol_table table;
	bool is_open, is_indexed;
	u32 *name_hashes;  /* one for each symbol, once a name has been looked up */
	struct blob names; /* once all symbols have been listed */
};

struct symbols {
	struct source_table sources[SOURCE_COUNT];
	VEC(struct function) functions; /* by address */
	struct hashmap found_names;	/* the strings that look-ups handed out */
	struct hashmap aliases; /* the names that were chosen, by the index in `functions` */
	bool is_indexed;
};

void symbols_destroy(struct symbols *symbols)
{
	if (!symbols)
		return;
	for (int i = 0; i < SOURCE_COUNT; i++) {
		free(symbols->sources[i].name_hashes);
		free(symbols->sources[i].names.data);
	}
	vec_free(&symbols->functions);
	hashmap_deinit_and_free(&symbols->found_names);
	hashmap_deinit_and_free(&symbols->aliases);
	free(symbols);
}

size_t symbols_memory(const struct symbols *symbols)
{
	size_t size = 0;

	if (!symbols)
		return 0;
	for (int i = 0; i < SOURCE_COUNT; i++) {
		const struct source_table *source = &symbols->sources[i];

		size += source->names.size + (source->name_hashes ? source->table.count * 4 : 0);
	}
	size += (symbols->aliases.count + symbols->found_names.count) * KEPT_NAME_BYTES;
	return size + sizeof(*symbols) + symbols->functions.capacity * sizeof(struct function);
}

void object_end_search(struct object *object)
{
	for (int i = 0; object->symbols && i < SOURCE_COUNT; i++) {
		struct source_table *source = &object->symbols->sources[i];

		free(TAKE(source->name_hashes));
		free(source->names.data);
		source->names = (struct blob){ 0 };
	}
}

bool symbols_are_indexed(const struct symbols *symbols)
{
	return symbols && symbols->is_indexed;
}

static struct source_table *open_source(struct object *object, enum source which)
{
	struct source_table *source;

	if (!object->symbols)
		object->symbols = xcalloc(1, sizeof(*object->symbols));
	source = &object->symbols->sources[which];
	if (source->is_open)
		return source;
	if (which == SOURCE_DYNAMIC)
		symbol_table_init_dynamic(&source->table, object->file);
	else if (which == SOURCE_STATIC)
		symbol_table_init_static(&source->table, object->file);
	else if (which == SOURCE_MINI)
		symbol_table_init_static(&source->table, object_mini_file(object));
	else if (!elf_file_section_of_type(object->file, SHT_SYMTAB))
		symbol_table_init_static(&source->table, object->debug);
	/* The debug file may yet come from debuginfod. */
	source->is_open = which != SOURCE_DEBUG || object->debug;
	return source;
}

const struct symbol_table *symbols_dynamic_table(struct object *object)
{
	return &open_source(object, SOURCE_DYNAMIC)->table;
}

static struct object_symbol describe(const struct symbol_table *table, const Elf64_Sym *symbol,
				     const char *name)
{
	return (struct object_symbol){
		.name = name,
		.address = elf_file_symbol_address(table->file, symbol),
		.size = symbol->st_size,
		.type = ELF64_ST_TYPE(symbol->st_info),
	};
}

static const char *keep_name(struct symbols *symbols, const char *name)
{
	struct hashmap_entry *entry =
		hashmap_put(&symbols->found_names, XXH3_64bits(name, strlen(name)));

	if (!entry->pointer)
		entry->pointer = xdup_string(name);
	return entry->pointer;
}

bool object_find_export(struct object *object, const char *name, struct object_symbol *out)
{
	const struct symbol_table *table = symbols_dynamic_table(object);
	Elf64_Sym symbol;

	if (!symbol_table_lookup(table, name, &symbol))
		return false;
	*out = describe(table, &symbol, keep_name(object->symbols, name));
	return true;
}

static u32 hash_name(const char *name)
{
	return XXH3_64bits(name, strnlen(name, SYMBOL_NAME_LIMIT));
}

struct hashing {
	struct blob names;
	u32 *hashes;
};

static int hash_symbol(void *arg, u32 index, const Elf64_Sym *symbol)
{
	struct hashing *hashing = arg;

	hashing->hashes[index] = hash_name((const char *)hashing->names.data + symbol->st_name);
	return 0;
}

/* Finds a global symbol before a local one: the globals come last. */
static bool search_source(struct source_table *source, const char *name, Elf64_Sym *symbol)
{
	const struct symbol_table *table = &source->table;
	u32 hash = hash_name(name);

	if (table->count && !source->name_hashes) {
		AUTO_BLOB struct blob loaded =
			source->names.size ? (struct blob){ 0 } : symbol_table_load_names(table);
		struct blob names = loaded.size ? loaded : source->names;

		source->name_hashes = xcalloc(table->count, sizeof(u32));
		if (names.size)
			symbol_table_each(table, hash_symbol,
					  &(struct hashing){ names, source->name_hashes });
	}
	for (u64 i = table->count; i--;) {
		if (source->name_hashes[i] == hash && symbol_table_matches(table, i, name, symbol))
			return true;
	}
	return false;
}

bool object_find_symbol(struct object *object, const char *name, struct object_symbol *out)
{
	Elf64_Sym symbol;

	if (object_find_export(object, name, out))
		return true;
	for (int i = SOURCE_STATIC; i < SOURCE_COUNT; i++) {
		struct source_table *source = open_source(object, i);

		if (search_source(source, name, &symbol)) {
			*out = describe(&source->table, &symbol, keep_name(object->symbols, name));
			return true;
		}
	}
	return false;
}

struct listing {
	const struct source_table *source;
	int (*visit)(void *arg, const struct object_symbol *symbol);
	void *arg;
};

static int list_symbol(void *arg, u32 index UNUSED, const Elf64_Sym *symbol)
{
	const struct listing *listing = arg;
	const char *name = (const char *)listing->source->names.data + symbol->st_name;
	struct object_symbol described = describe(&listing->source->table, symbol, name);

	return listing->visit(listing->arg, &described);
}

static int list_source(struct source_table *source,
		       int (*visit)(void *arg, const struct object_symbol *symbol), void *arg)
{
	if (!source->names.size)
		source->names = symbol_table_load_names(&source->table);
	if (!source->names.size)
		return 0;
	return symbol_table_each(&source->table, list_symbol,
				 &(struct listing){ source, visit, arg });
}

int object_each_symbol(struct object *object,
		       int (*visit)(void *arg, const struct object_symbol *symbol), void *arg)
{
	int result = 0;

	for (int i = 0; i < SOURCE_COUNT && !result; i++)
		result = list_source(open_source(object, i), visit, arg);
	return result;
}

int object_each_export(struct object *object,
		       int (*visit)(void *arg, const struct object_symbol *symbol), void *arg)
{
	return list_source(open_source(object, SOURCE_DYNAMIC), visit, arg);
}

/* False for a symbol that is not code. Assembly often gives its functions no type. */
static bool function_bounds(const struct object *object, const struct symbol_table *table,
			    const Elf64_Sym *symbol, struct address_range *bounds)
{
	u8 type = ELF64_ST_TYPE(symbol->st_info);

	bounds->start = elf_file_symbol_address(table->file, symbol);
	bounds->end = bounds->start + (u32)symbol->st_size;
	return (type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_NOTYPE) &&
	       symbol->st_shndx < SHN_LORESERVE && elf_file_code_at(object->file, bounds->start);
}

struct function_visit {
	struct object *object;
	enum source source;
	void (*visit)(void *arg, u64 address, bool is_global);
	void *arg;
};

static int visit_function(void *arg, u32 index UNUSED, const Elf64_Sym *symbol)
{
	const struct function_visit *v = arg;
	struct address_range bounds;

	/* A local symbol with no type is a label inside a function. */
	if (symbol->st_info != ELF64_ST_INFO(STB_LOCAL, STT_NOTYPE) &&
	    function_bounds(v->object, &v->object->symbols->sources[v->source].table, symbol,
			    &bounds))
		v->visit(v->arg, bounds.start,
			 ELF64_ST_BIND(symbol->st_info) != STB_LOCAL &&
				 ELF64_ST_TYPE(symbol->st_info) != STT_NOTYPE);
	return 0;
}

void symbols_each_function(struct object *object,
			   void (*visit)(void *arg, u64 address, bool is_global), void *arg)
{
	for (int i = 0; i < SOURCE_COUNT; i++)
		symbol_table_each(&open_source(object, i)->table, visit_function,
				  &(struct function_visit){ object, i, visit, arg });
}

static int index_function(void *arg, u32 index, const Elf64_Sym *symbol)
{
	const struct function_visit *v = arg;
	struct symbols *symbols = v->object->symbols;
	struct address_range bounds;

	if (function_bounds(v->object, &symbols->sources[v->source].table, symbol, &bounds))
		vec_push(&symbols->functions,
			 { bounds.start, bounds.end - bounds.start, index, v->source });
	return 0;
}

static int compare_functions(const void *left, const void *right)
{
	const struct function *a = left, *b = right;

	return COMPARE(a->address, b->address)	 ?: COMPARE(a->size, b->size) ?:
	       COMPARE(b->source, a->source) ?: COMPARE(b->index, a->index);
}

static void index_functions(struct object *object)
{
	bool grew = false;

	for (int i = 0; i < SOURCE_COUNT; i++) {
		struct source_table *source = open_source(object, i);

		if (source->is_indexed || !source->table.count)
			continue;
		symbol_table_each(&source->table, index_function,
				  &(struct function_visit){ .object = object, .source = i });
		source->is_indexed = grew = true;
	}
	object->symbols->is_indexed = true;
	if (!grew)
		return;
	vec_sort(&object->symbols->functions, compare_functions);
	vec_shrink(&object->symbols->functions);
	hashmap_deinit_and_free(&object->symbols->aliases);
}

/* Lower is better: the name that callers write, such as malloc and not __GI___libc_malloc. */
static u64 alias_rank(const struct symbol_table *table, const struct function *function,
		      const Elf64_Sym *symbol, const char *name)
{
	u64 underscores = starts_with(name, "_Z") ? 0 : strspn(name, "_");
	u64 is_hidden = function->source != SOURCE_DYNAMIC;
	u64 is_local = ELF64_ST_BIND(symbol->st_info) == STB_LOCAL;
	u64 is_old = symbol_table_is_old_version(table, function->index);

	return is_hidden << 33 | is_old << 32 | underscores << 17 | is_local << 16 | strlen(name);
}

/* The best name of the functions that start where the one at `last` does, and are as long. */
static char *choose_alias(const struct symbols *symbols, size_t last)
{
	const struct function *functions = symbols->functions.items;
	u64 best_rank = ~0ULL;
	char *best = NULL;

	for (size_t i = 0; i <= last && i < ALIAS_LIMIT; i++) {
		const struct function *function = &functions[last - i];
		const struct symbol_table *table = &symbols->sources[function->source].table;
		AUTO_FREE char *name = NULL;
		Elf64_Sym symbol;
		u64 rank;

		if (function->address != functions[last].address ||
		    function->size != functions[last].size ||
		    !symbol_table_get(table, function->index, &symbol))
			break;
		name = symbol_table_name(table, symbol.st_name);
		rank = alias_rank(table, function, &symbol, name);
		if (*name && rank < best_rank) {
			free(best);
			best = TAKE(name);
			best_rank = rank;
		}
	}
	return best;
}

struct chosen_name {
	bool is_clone;
	char text[];
};

/* A hot function is sampled at many addresses. The result, or NULL, lasts until the next call. */
static const struct chosen_name *name_of(struct symbols *symbols, size_t last)
{
	struct hashmap_entry *entry;

	if (symbols->aliases.count >= KEPT_ALIASES)
		hashmap_deinit_and_free(&symbols->aliases);
	entry = hashmap_put(&symbols->aliases, last);
	if (!entry->pointer) {
		AUTO_FREE char *stored = choose_alias(symbols, last);
		AUTO_FREE char *text = stored ? demangle(stored) : NULL;
		struct chosen_name *name;

		if (!text)
			return NULL;
		entry->pointer = name = xcalloc(1, sizeof(*name) + strlen(text) + 1);
		name->is_clone = is_clone_name(stored);
		memcpy(name->text, text, strlen(text) + 1);
	}
	return entry->pointer;
}

/* A symbol with no size reaches to the next one, but not into another section or function. */
static bool unsized_bounds(struct object *object, size_t index, u64 address,
			   struct address_range *bounds)
{
	const struct symbols *symbols = object->symbols;
	u64 start = symbols->functions.items[index].address;
	u64 end = elf_file_code_at(object->file, start)->end;
	struct address_range function;

	if (index + 1 < symbols->functions.count)
		end = MIN(end, symbols->functions.items[index + 1].address);
	if (object_function_bounds(object, start, &function.start, &function.end) ||
	    object_derived_bounds(object, start, &function))
		end = MIN(end, function.end);
	else
		end = MIN(end, object_next_function(object, start));
	*bounds = (struct address_range){ start, end };
	return address < end;
}

static const struct chosen_name *find_name(struct object *object, u64 address,
					   struct address_range *bounds)
{
	const struct function *functions;
	size_t count, starts = 0;

	index_functions(object);
	functions = object->symbols->functions.items;
	count = count_up_to(functions, object->symbols->functions.count, sizeof(*functions),
			    address);
	/* The nearest symbols may be labels or entry points inside the function that covers it. */
	for (size_t i = count; i-- && starts < NESTING_LIMIT && count - i < 256;) {
		if (address - functions[i].address < functions[i].size) {
			bounds->start = functions[i].address;
			bounds->end = bounds->start + functions[i].size;
			return name_of(object->symbols, i);
		}
		starts += i && functions[i - 1].address != functions[i].address;
	}
	if (count && !functions[count - 1].size &&
	    unsized_bounds(object, count - 1, address, bounds))
		return name_of(object->symbols, count - 1);
	return NULL;
}

char *symbols_name_at(struct object *object, u64 address, struct address_range *bounds)
{
	const struct chosen_name *name = find_name(object, address, bounds);

	return name ? xdup_string(name->text) : NULL;
}

u64 symbols_entry_at(struct object *object, u64 address)
{
	struct address_range bounds;
	const struct chosen_name *name = find_name(object, address, &bounds);

	return name && !name->is_clone ? bounds.start : 0;
}
