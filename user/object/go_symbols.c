/* What Go's own table of functions says about an object. */
#include "object/golang.h"
#include "object/internal.h"

#define ABI0_SUFFIX ".abi0"

struct golang *object_golang(struct object *object)
{
	if (!object->tried_golang)
		object->golang = golang_create(object->file);
	object->tried_golang = true;
	return object->golang;
}

struct golang *object_create_partial_golang(const struct object *object)
{
	return golang_create_partly(object->file);
}

bool object_is_go(struct object *object)
{
	return elf_file_section(object->file, ".gopclntab") ||
	       elf_file_section(object->file, ".data.rel.ro.gopclntab") ||
	       elf_file_section(object->file, ".go.buildinfo") ||
	       elf_file_section(object->file, ".note.go.buildid");
}

int object_each_go_function(struct object *object,
			    int (*visit)(void *arg, const struct object_symbol *symbol), void *arg)
{
	const struct golang *golang = object_golang(object);
	struct go_function function;
	int result = 0;

	for (u32 i = 0; !result && golang && golang_function(golang, i, &function); i++) {
		struct object_symbol symbol = { function.name, function.range.start,
						function.range.end - function.range.start,
						STT_FUNC };

		if (function.heights && *function.name)
			result = visit(arg, &symbol);
	}
	return result;
}

/* Before Go 1.18 only symbols tell. Go 1.17 was the first to mark any of them as ABI0. */
static enum call_convention convention_of_old_go(struct object *object, u64 address)
{
	struct object_symbol start, end, marked;

	if (!object_find_symbol(object, "runtime.text", &start) ||
	    !object_find_symbol(object, "runtime.etext", &end))
		return CALLS_AS_GO_EITHER;
	if (address < start.address || address >= end.address)
		return CALLS_AS_C;
	return object_find_symbol(object, "runtime.morestack" ABI0_SUFFIX, &marked)
		       ? CALLS_AS_GO
		       : CALLS_ON_STACK;
}

/* Only these packages may write assembly that takes registers (cmd/internal/objabi). */
static bool may_choose_convention(const char *function)
{
	static const char *const packages[] = { "runtime.", "runtime/", "reflect.", "internal/",
						"syscall." };

	for (size_t i = 0; i < ARRAY_SIZE(packages); i++) {
		if (starts_with(function, packages[i]))
			return true;
	}
	return false;
}

enum call_convention object_call_convention(struct object *object, u64 address, const char *name)
{
	const struct golang *golang = object_golang(object);
	struct object_symbol marked;
	struct go_function function;

	if (!object_is_go(object))
		return CALLS_AS_C;
	if (ends_with(name, ABI0_SUFFIX))
		return CALLS_ON_STACK;
	if (!golang)
		return convention_of_old_go(object, address);
	if (!golang_function_at(golang, address, &function))
		return CALLS_AS_C;
	if (!(function.flags & GO_ASSEMBLY))
		return CALLS_AS_GO;
	if (!may_choose_convention(function.name))
		return CALLS_ON_STACK;
	/* The linker marks the ABI0 assembly that Go code calls, but Go's own table has no marks.
	 */
	return *name && object_find_symbol(object, "runtime.morestack" ABI0_SUFFIX, &marked)
		       ? CALLS_AS_GO
		       : CALLS_AS_GO_EITHER;
}
