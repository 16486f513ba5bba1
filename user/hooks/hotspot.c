/* Finds the places at which a JVM's library shows allocations, and spells its classes. */
#include "base/text.h"
#include "hooks/source.h"
#include "hotspot_hooks.h"
#include "runtime/common/jvm.h"
#include "runtime/registry.h"

#define FIELD_LIMIT 8192
#define NAME_SIZE 64
#define ADVICE "install the JDK's debug symbols, or use a build that keeps its symbol table"

/* VMStructEntry in vmStructs.hpp. The file has the names, but not where in an entry they lie. */
struct field_entry {
	u64 type, name, type_of_value, is_static, offset, address;
};

struct wanted_field {
	enum hotspot_hook_field index;
	const char *names; /* with | between them */
};

#define X(name, names) { HOTSPOT_FIELD_##name, names },
static const struct wanted_field class_fields[] = { HOTSPOT_CLASS_FIELDS(X){} };
static const struct wanted_field static_fields[] = { HOTSPOT_STATIC_FIELDS(X){} };
static const struct wanted_field allocation_fields[] = { HOTSPOT_ALLOCATION_FIELDS(X){} };
static const struct wanted_field exception_fields[] = { HOTSPOT_EXCEPTION_FIELDS(X){} };
#undef X

/* A function, by the start of its mangled name. What follows differs from release to release. */
static const struct {
	const char *prefix;
	enum hotspot_hook_kind kind;
} functions[] = {
	{ "_ZN11AllocTracer27send_allocation_in_new_tlabEP5KlassP", HOTSPOT_NEW_TLAB },
	{ "_ZN11AllocTracer28send_allocation_outside_tlabEP5KlassP", HOTSPOT_OUTSIDE_TLAB },
	{ "_ZN10JavaThread4exitEb", HOTSPOT_THREAD_EXIT },
	{ "JVM_FillInStackTrace", HOTSPOT_FILL_TRACE },
	{ "_ZN18InterpreterRuntime31exception_handler_for_exceptionE", HOTSPOT_CATCH_INTERPRETED },
	{ "_ZN8Runtime124exception_handler_for_pcE", HOTSPOT_CATCH_C1 },
	{ "_ZN11OptoRuntime18handle_exception_CE", HOTSPOT_CATCH_C2 },
};

struct library {
	struct hook_search *search;
	u64 table; /* of fields */
	u64 data[HOOK_DATA_WORDS];
	u64 functions[HOTSPOT_HOOK_KIND_COUNT];
};

/* Whether the word at `place` points to the first `length` bytes of `text`, and no more. */
static bool points_to(struct probe_file *file, u64 place, const char *text, size_t length)
{
	u64 address = file_code_pointer(&file->code, place).address;
	char found[NAME_SIZE];

	return length < sizeof(found) && !object_read(file->object, address, found, length + 1) &&
	       !memcmp(found, text, length) && !found[length];
}

/* The table's entry for the first `length` bytes of a name such as "Klass::_name", or 0. */
static u64 find_entry(const struct library *library, const char *name, size_t length)
{
	struct probe_file *file = library->search->file;
	size_t type_length = strcspn(name, ":"), skipped = type_length + strlen("::");

	for (u64 i = 0; i < FIELD_LIMIT; i++) {
		u64 entry = library->table + i * sizeof(struct field_entry);

		if (!file_code_pointer(&file->code, entry).address)
			break;
		if (points_to(file, entry + offsetof(struct field_entry, name), name + skipped,
			      length - skipped) &&
		    points_to(file, entry + offsetof(struct field_entry, type), name, type_length))
			return entry;
	}
	return 0;
}

/* Notes where each field's entry has `member`. False, after a refusal, if one has no entry. */
static bool find_fields(struct library *library, enum hooked_event event,
			const struct wanted_field *field, size_t member)
{
	for (; field->names; field++) {
		const char *name = field->names;
		u64 entry = 0;

		while (*name && !entry) {
			size_t length = strcspn(name, "|");

			entry = find_entry(library, name, length);
			name += length + !!name[length];
		}
		if (!entry) {
			hook_search_refuse(library->search, event, "HotSpot's tables have no %.*s",
					   (int)strcspn(field->names, "|"), field->names);
			return false;
		}
		library->data[field->index] = entry + member;
	}
	return true;
}

static bool find_event_fields(struct library *library, enum hooked_event event,
			      const struct wanted_field *own)
{
	return find_fields(library, event, class_fields, offsetof(struct field_entry, offset)) &&
	       find_fields(library, event, static_fields, offsetof(struct field_entry, address)) &&
	       find_fields(library, event, own, offsetof(struct field_entry, offset));
}

static int note_symbol(void *arg, const struct object_symbol *symbol)
{
	struct library *library = arg;

	if (!strcmp(symbol->name, "UseCompressedClassPointers"))
		library->data[HOTSPOT_FLAG_COMPRESSED_CLASSES] = symbol->address;
	if (!strcmp(symbol->name, "UseCompactObjectHeaders"))
		library->data[HOTSPOT_FLAG_COMPACT_HEADERS] = symbol->address;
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

	memcpy(hook.data, library->data, sizeof(hook.data));
	return hook.address && hook_search_add_entry(library->search, &hook);
}

static void add_allocation_hooks(struct library *library)
{
	struct hook_search *search = library->search;

	if (!library->functions[HOTSPOT_THREAD_EXIT]) {
		hook_search_refuse(search, HOOKED_ALLOC,
				   "HotSpot is stripped, so AllocTracer cannot be found; " ADVICE);
	} else if (!library->functions[HOTSPOT_NEW_TLAB] ||
		   !library->functions[HOTSPOT_OUTSIDE_TLAB]) {
		hook_search_refuse(
			search, HOOKED_ALLOC,
			"this HotSpot lacks the functions of AllocTracer that JDK 11 and later have");
	} else if (find_event_fields(library, HOOKED_ALLOC, allocation_fields)) {
		if (add_hook(library, HOOKED_ALLOC, HOTSPOT_NEW_TLAB) &&
		    add_hook(library, HOOKED_ALLOC, HOTSPOT_OUTSIDE_TLAB))
			add_hook(library, HOOKED_ALLOC, HOTSPOT_THREAD_EXIT);
		else
			hook_search_refuse(search, HOOKED_ALLOC,
					   "no probe can be set in HotSpot's AllocTracer");
	}
}

/* A VM may have been built without either compiler. */
static void add_exception_hooks(struct library *library)
{
	if (!library->functions[HOTSPOT_CATCH_INTERPRETED]) {
		hook_search_refuse(
			library->search, HOOKED_EXCEPTION,
			"HotSpot is stripped, so InterpreterRuntime cannot be found; " ADVICE);
		return;
	}
	if (!find_event_fields(library, HOOKED_EXCEPTION, exception_fields))
		return;
	for (int kind = HOTSPOT_FILL_TRACE; kind <= HOTSPOT_CATCH_C2; kind++) {
		if (library->functions[kind] && !add_hook(library, HOOKED_EXCEPTION, kind))
			hook_search_refuse(library->search, HOOKED_EXCEPTION,
					   "no probe can be set where HotSpot handles exceptions");
	}
}

static void refuse_other_jvm(struct hook_search *search, enum owner owner)
{
	static const enum hooked_event events[] = { HOOKED_ALLOC, HOOKED_EXCEPTION };
	const struct runtime_ops *runtime = runtime_of(owner);

	if (!runtime->match(search->file->object))
		return;
	for (size_t i = 0; i < ARRAY_SIZE(events); i++)
		hook_search_refuse(search, events[i],
				   "%s is not supported; of the JVMs, only HotSpot is",
				   runtime->name);
}

static void find(struct hook_search *search)
{
	struct object *object = search->file->object;
	struct library library = { .search = search };
	u64 table = object_export_address(object, "gHotSpotVMStructs");

	if (!hook_search_wants(search, HOOKED_ALLOC) &&
	    !hook_search_wants(search, HOOKED_EXCEPTION))
		return;
	refuse_other_jvm(search, OWNER_OPENJ9);
	refuse_other_jvm(search, OWNER_ART);
	if (!table)
		return;
	library.table = file_code_pointer(&search->file->code, table).address;
	object_each_symbol(object, note_symbol, &library);
	object_end_search(object);
	if (hook_search_wants(search, HOOKED_ALLOC))
		add_allocation_hooks(&library);
	if (hook_search_wants(search, HOOKED_EXCEPTION))
		add_exception_hooks(&library);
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
	if (*copied == HOTSPOT_UNREADABLE_MARK)
		return xdup_string("[unknown class]");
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

/*
 * Leaves out fillInStackTrace() and the exception's constructors. A constructor of another class
 * beyond those is what throws.
 */
static u32 thrower(const struct profile *profile, u32 stack, const char *class)
{
	bool is_in_java = false, has_constructor = false;
	u32 result = stack;

	for (u32 at = stack; at; at = profile_stack_caller(profile, at)) {
		struct symbol frame = profile_frame(profile, profile_stack_frame(profile, at));
		const char *method = strrchr(frame.name, '.') ?: "";
		bool is_own =
			starts_with(frame.name, class) && frame.name + strlen(class) == method;
		bool is_constructor = !strcmp(method, ".<init>");
		bool fills = !strcmp(method, ".fillInStackTrace");

		if (!is_in_java && (frame.language != LANGUAGE_JAVA || frame.tier == TIER_NONE))
			continue;
		if (is_in_java ? !fills && !is_constructor : !fills)
			break;
		if (has_constructor && !(is_own && is_constructor))
			break;
		is_in_java = true;
		has_constructor = is_own && is_constructor;
		if (fills || has_constructor)
			result = profile_stack_caller(profile, at);
	}
	return result;
}

const struct hook_source hotspot_hooks = {
	.owner = OWNER_HOTSPOT,
	.maps = { { "hotspot_accounts", 1U << HOOKED_ALLOC, .entries = HOTSPOT_THREAD_LIMIT },
		  { "hotspot_throws", 1U << HOOKED_EXCEPTION, .entries = HOTSPOT_THREAD_LIMIT } },
	.find = find,
	.class_name = class_name,
	.hides = hides,
	.thrower = thrower,
};
