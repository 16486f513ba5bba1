#include "hooks/go_types.h"

#include "base/cursor.h"
#include "base/text.h"
#include "go_hooks.h"
#include "hooks.h"
#include "runtime/go/machine.h"

#define FUNCTION_SIZE_LIMIT (1 << 20)
#define NO_ARGUMENT 0xff
#define LAST_SINCE_1_20 4

/* Type in internal/abi/type.go. */
struct go_type {
	u64 size, pointer_bytes;
	u32 hash;
	u8 flags, alignment, field_alignment, kind;
	u64 equal, pointer_bits;
	u32 name, pointer_to_this;
};

#define TYPE_HAS_EXTRA_STAR 2 /* it shares its name with the pointer to it */

/* The first row that a function's name begins with counts. */
static const struct allocating_function {
	const char *prefix;
	u8 argument;	  /* that has the type */
	const char *text; /* what comes before that type's name */
} functions[] = {
	{ "runtime.newobject", 0, "" },
	{ "runtime.mallocgc", 1, "" },
	{ "runtime.makeslice", 0, "[]" },
	{ "runtime.growslice", LAST_SINCE_1_20, "[]" },
	{ "runtime.makechan", 0, "" },
	{ "runtime.makemap_small", NO_ARGUMENT, NULL },
	{ "runtime.makemap", 0, "" },
	{ "runtime.mapassign", 0, "" },
	{ "runtime.convTstring", NO_ARGUMENT, "string" },
	{ "runtime.convTslice", NO_ARGUMENT, NULL },
	{ "runtime.convT16", NO_ARGUMENT, NULL },
	{ "runtime.convT32", NO_ARGUMENT, NULL },
	{ "runtime.convT64", NO_ARGUMENT, NULL },
	{ "runtime.convT", 0, "" },
	{ "runtime.concatstring", NO_ARGUMENT, "string" },
	{ "runtime.slicebytetostring", NO_ARGUMENT, "string" },
	{ "runtime.slicerunetostring", NO_ARGUMENT, "string" },
	{ "runtime.intstring", NO_ARGUMENT, "string" },
	{ "runtime.concatbyte", NO_ARGUMENT, "[]uint8" },
	{ "runtime.stringtoslicebyte", NO_ARGUMENT, "[]uint8" },
	{ "runtime.stringtoslicerune", NO_ARGUMENT, "[]int32" },
};

static const struct allocating_function *find_function(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(functions); i++) {
		if (starts_with(name, functions[i].prefix))
			return functions[i].text ? &functions[i] : NULL;
	}
	return NULL;
}

bool go_takes_type(const char *function)
{
	return find_function(function);
}

/* A name has a byte of flags, its length, and its text. */
static char *type_name(struct object *object, u64 address, u64 types, const char *before)
{
	u8 head[4];
	struct cursor c = cursor_over(head, sizeof(head));
	char text[CLASS_NAME_SIZE] = "";
	struct go_type type;
	u64 length;

	if (!types || address < types || object_read(object, address, &type, sizeof(type)) ||
	    !IS_POWER_OF_TWO(type.alignment) || !type.kind ||
	    object_read(object, types + type.name, head, sizeof(head)))
		return NULL;
	cursor_bytes(&c, 1);
	length = cursor_uleb(&c);
	if (!length ||
	    object_read(object, types + type.name + c.at, text, MIN(length, sizeof(text) - 1)))
		return NULL;
	return xformat("%s%s", before, text + !!(type.flags & TYPE_HAS_EXTRA_STAR));
}

static const struct allocating_function *function_at(struct object *object, u64 address)
{
	CLEANUP(symbol_list_deinit) struct symbol_list names = { 0 };

	object_symbolize_loaded(object, address, &names);
	return find_function(names.symbols.items[names.symbols.count - 1].name);
}

char *go_type_at_call(struct object *object, u64 return_address, u64 types)
{
	CLEANUP(symbol_list_deinit) struct symbol_list caller = { 0 };
	const struct allocating_function *callee;
	AUTO_FREE u8 *code = NULL;
	u64 start, size, type;
	u32 argument;

	object_symbolize_loaded(object, return_address - 1, &caller);
	start = caller.code_start;
	size = caller.code_size;
	if (size > FUNCTION_SIZE_LIMIT || return_address - start > size)
		return NULL;
	code = xcalloc(size + 1, 1);
	if (object_read(object, start, code, size))
		return NULL;
	callee = function_at(object, go_callee(code, size, start, return_address));
	if (!callee || callee->argument == NO_ARGUMENT)
		return callee ? xdup_string(callee->text) : NULL;
	argument = callee->argument;
	if (argument == LAST_SINCE_1_20 && !(types & GO_SLICE_TYPE_IS_LAST))
		argument = 0;
	type = go_constant_argument(code, size, start, return_address, argument);
	return type_name(object, type, types & ~GO_SLICE_TYPE_IS_LAST, callee->text);
}
