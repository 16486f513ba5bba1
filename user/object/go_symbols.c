/* What Go's own table of functions says about an object. */
#include "object/golang.h"
#include "object/internal.h"

struct golang *object_golang(struct object *object)
{
	if (!object->tried_golang)
		object->golang = golang_create(object->file);
	object->tried_golang = true;
	return object->golang;
}

bool object_is_go(struct object *object)
{
	/* Before Go 1.18, the table has another format. */
	return object_golang(object) || elf_file_section(object->file, ".gopclntab") ||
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
