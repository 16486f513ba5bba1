/* Finds the places at which a JVM's library shows allocations, and spells its classes. */
#include "base/text.h"
#include "hooks/source.h"
#include "hotspot_hooks.h"
#include "runtime/common/jvm.h"

#define FIELD_LIMIT 8192
#define NAME_SIZE 64

/* VMStructEntry in vmStructs.hpp. The file has the names, but not where in an entry they lie. */
struct field_entry {
	u64 type, name, type_of_value, is_static, offset, address;
};

/* A function, by the start of its mangled name. What follows differs from release to release. */
static const struct {
	const char *prefix;
	enum hotspot_hook_kind kind;
} functions[] = {
	{ "_ZN11AllocTracer27send_allocation_in_new_tlabEP5KlassP", HOTSPOT_NEW_TLAB },
	{ "_ZN11AllocTracer28send_allocation_outside_tlabEP5KlassP", HOTSPOT_OUTSIDE_TLAB },
	{ "_ZN11AllocTracer33send_allocation_in_new_tlab_eventE11KlassHandleP", HOTSPOT_NEW_TLAB },
	{ "_ZN11AllocTracer34send_allocation_outside_tlab_eventE11KlassHandleP",
	  HOTSPOT_OUTSIDE_TLAB },
	{ "_ZN10JavaThread4exitEb", HOTSPOT_THREAD_EXIT },
};

struct library {
	struct hook_search *search;
	u64 fields[HOTSPOT_FIELD_COUNT];
	u64 functions[HOTSPOT_THREAD_EXIT + 1]; /* by their kind */
};

/* Whether the word at `place` points to this text. */
static bool points_to(struct probe_file *file, u64 place, const char *text)
{
	u64 address = file_code_pointer(&file->code, place).address;
	size_t size = strlen(text) + 1;
	char found[NAME_SIZE];

	return size <= sizeof(found) && !object_read(file->object, address, found, size) &&
	       !memcmp(found, text, size);
}

/* Where the process will have the offset of a field, or 0. */
static u64 find_field(struct probe_file *file, u64 table, const char *type, const char *name)
{
	for (u64 i = 0; i < FIELD_LIMIT; i++) {
		u64 entry = table + i * sizeof(struct field_entry);

		if (!file_code_pointer(&file->code, entry).address)
			break;
		if (points_to(file, entry + offsetof(struct field_entry, name), name) &&
		    points_to(file, entry + offsetof(struct field_entry, type), type))
			return entry + offsetof(struct field_entry, offset);
	}
	return 0;
}

/* Returns the name of a field that the VM does not describe, or NULL. */
static const char *find_fields(struct library *library, u64 table)
{
	struct probe_file *file = library->search->file;

#define X(NAME, type, name)                                                                        \
	library->fields[HOTSPOT_FIELD_##NAME] = find_field(file, table, type, name);               \
	if (!library->fields[HOTSPOT_FIELD_##NAME])                                                \
		return type "::" name;
	HOTSPOT_HOOK_FIELDS(X)
#undef X
	return NULL;
}

static int note_function(void *arg, const struct object_symbol *symbol)
{
	struct library *library = arg;

	for (size_t i = 0; i < ARRAY_SIZE(functions); i++) {
		/* A name with a dot is of a part or a copy, which may take other arguments. */
		if (starts_with(symbol->name, functions[i].prefix) && !strchr(symbol->name, '.'))
			library->functions[functions[i].kind] = symbol->address;
	}
	return 0;
}

static bool add_hook(const struct library *library, enum hooked_event event,
		     enum hotspot_hook_kind kind)
{
	struct hook hook = { .address = library->functions[kind], .event = event, .kind = kind };

	memcpy(hook.data, library->fields, sizeof(library->fields));
	return hook.address && hook_search_add_entry(library->search, &hook);
}

static void add_allocation_hooks(const struct library *library)
{
	if (!library->functions[HOTSPOT_OUTSIDE_TLAB] ||
	    !add_hook(library, HOOKED_ALLOC, HOTSPOT_NEW_TLAB) ||
	    !add_hook(library, HOOKED_ALLOC, HOTSPOT_OUTSIDE_TLAB))
		hook_search_refuse(
			library->search, HOOKED_ALLOC,
			"HotSpot has no symbols for AllocTracer, where its objects are sampled; install the JDK's debug symbols");
	else
		add_hook(library, HOOKED_ALLOC, HOTSPOT_THREAD_EXIT);
}

static void find(struct hook_search *search)
{
	struct object *object = search->file->object;
	struct library library = { .search = search };
	u64 table = object_export_address(object, "gHotSpotVMStructs");
	const char *missing;

	if (!table || !hook_search_wants(search, HOOKED_ALLOC))
		return;
	missing = find_fields(&library, file_code_pointer(&search->file->code, table).address);
	if (missing) {
		hook_search_refuse(search, HOOKED_ALLOC, "HotSpot's tables have no %s", missing);
		return;
	}
	object_each_symbol(object, note_function, &library);
	object_end_search(object);
	add_allocation_hooks(&library);
}

static const char *primitive_name(char letter)
{
	static const char *const names[] = {
		"Bbyte", "Cchar", "Ddouble", "Ffloat", "Iint", "Jlong", "Sshort", "Zboolean",
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		if (names[i][0] == letter)
			return names[i] + 1;
	}
	return NULL;
}

/* The VM writes java.lang.String[][] as `[[Ljava/lang/String;`, and long[] as `[J`. */
static char *class_name(const char *copied)
{
	size_t dimensions = strspn(copied, "[");
	const char *element = copied + dimensions;
	char *name;

	if (*copied == HOTSPOT_UNSAMPLED_MARK)
		return xdup_string("[not sampled before the thread ended]");
	if (dimensions && *element == 'L')
		name = xdup(element + 1, strcspn(element + 1, ";"));
	else
		name = xdup_string(dimensions ? primitive_name(*element) ?: element : element);
	jvm_tidy_class_name(name);
	while (dimensions--) {
		AUTO_FREE char *shorter = name;

		name = xformat("%s[]", shorter);
	}
	return name;
}

/* The VM's own functions, and its stubs, which have no tier. */
static bool hides(const struct symbol *frame, const struct symbol *probed)
{
	if (frame->language == LANGUAGE_JAVA)
		return frame->tier == TIER_NONE;
	return frame->language == LANGUAGE_NATIVE && frame->module && probed->module &&
	       !strcmp(frame->module, probed->module);
}

const struct hook_source hotspot_hooks = {
	.owner = OWNER_HOTSPOT,
	.find = find,
	.class_name = class_name,
	.hides = hides,
};
