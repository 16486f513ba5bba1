#include "runtime/ruby/check.h"

#include "runtime/ruby/code.h"

#define METHOD_LIMIT 4096
#define LINE_LIMIT 10000000

/* A method in Ruby must have the name that it is listed under, a file, and lines. */
static bool method_fits(const struct ruby_heap *heap, u64 entry, u64 iseq, u64 id,
			const char *qualifier)
{
	AUTO(ruby_code)
	struct ruby_code *code = ruby_code_create(heap, iseq, entry);
	AUTO_FREE char *name = ruby_read_id(heap, id);
	AUTO_FREE char *expected = xformat("%s%s", qualifier, name ?: "");

	if (!code || !code->file || strcmp(code->name, expected) != 0 || code->lines.count < 2)
		return false;
	vec_for_each(line, &code->lines) {
		if (line->line > LINE_LIMIT)
			return false;
	}
	return true;
}

const char *ruby_check_builtin(const struct ruby_heap *heap, const struct ruby_builtin *builtin)
{
	u64 class = reader_u64(heap->reader, builtin->variable);
	AUTO_FREE char *qualifier = ruby_read_qualifier(heap, class);
	AUTO_FREE char *singleton = ruby_read_qualifier(heap, reader_u64(heap->reader, class + 8));
	struct { /* id_table.c; an item is a key and a method entry */
		u32 capacity, count, used;
		u64 items;
	} table;

	if (!qualifier || strcmp(qualifier, builtin->qualifier) != 0)
		return "a class's name";
	if (!singleton || strncmp(singleton, qualifier, strlen(qualifier) - 1) != 0 ||
	    !ends_with(singleton, "."))
		return "a singleton class";
	if (reader_read(heap->reader, ruby_method_table(heap, class), &table, sizeof(table)))
		return "a class's methods";
	for (u64 i = 0; i < MIN(table.capacity, METHOD_LIMIT); i++) {
		u64 entry = reader_u64(heap->reader, table.items + i * 16 + 8);
		u64 iseq, id;

		if (ruby_read_method(heap, entry, &iseq, &id) &&
		    method_fits(heap, entry, iseq, id, qualifier))
			return NULL;
	}
	return "a method's name, file or lines";
}
