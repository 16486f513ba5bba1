/* Joins symbols, DWARF and FDEs into the names of an address. */
#include "object/demangle.h"
#include "object/golang.h"
#include "object/lines.h"
#include "object/plt.h"
#include "object/symbols.h"

static char *name_by_symbol(struct object *object, u64 address, struct address_range *bounds)
{
	AUTO_FREE char *stored = plt_target_at(object, address, bounds);
	AUTO_FREE char *target = NULL;

	if (stored) {
		target = demangle(stored);
		return xformat("%s@plt", target);
	}
	return symbols_name_at(object, address, bounds);
}

/* The name of the function that owns the physical frame. DWARF's `source_name` may be NULL. */
static char *name_function(struct object *object, u64 address, const char *source_name,
			   struct address_range *bounds)
{
	char *name = name_by_symbol(object, address, bounds);
	struct address_range described = { 0 };

	if (name)
		return name;
	object_function_bounds(object, address, &described.start, &described.end);
	/* A coroutine's first function returns to this one's start, with no call before it. */
	if (address + 1 >= described.end && elf_file_starts_context(object->file, address + 1))
		return xdup_string("__start_context");
	*bounds = described;
	if (!described.end && !object_derived_bounds(object, address, bounds))
		*bounds = (struct address_range){ address, address };
	if (source_name)
		return demangle(source_name);
	return xformat("%s+0x%llx", basename(object->path), bounds->start);
}

static struct symbol *add_symbol(const struct object *object, u64 address,
				 struct source_frame frame, bool inlined, struct symbol_list *out)
{
	symbol_list_add(out, &(struct symbol){ .name = frame.name,
					       .file = frame.file,
					       .line = frame.line,
					       .first_file = frame.first_file,
					       .first_line = frame.first_line,
					       .module = object->path,
					       .address = address,
					       .language = LANGUAGE_NATIVE,
					       .flags = inlined ? SYMBOL_INLINED : 0 });
	return &out->symbols.items[out->symbols.count - 1];
}

static size_t find_in_go_table(struct object *object, u64 address, struct source_frame *frames,
			       struct address_range *bounds)
{
	const struct golang *golang = object_golang(object);

	return golang ? golang_find(golang, address, frames, bounds) : 0;
}

/* Go's own table is there in every Go program, and far cheaper than its DWARF. */
bool object_lacks_lines(struct object *object, u64 address)
{
	struct source_frame frames[INLINE_DEPTH_LIMIT];
	struct address_range bounds;

	return !object->tried_lines && !find_in_go_table(object, address, frames, &bounds);
}

static bool add_go_names(struct object *object, u64 address, struct address_range *bounds,
			 struct symbol_list *out)
{
	struct source_frame frames[INLINE_DEPTH_LIMIT];
	size_t count = find_in_go_table(object, address, frames, bounds);

	for (size_t i = 0; i < count; i++)
		add_symbol(object, address, frames[i], i + 1 < count, out);
	return count;
}

static void add_names(struct object *object, u64 address, struct address_range *bounds,
		      struct symbol_list *out)
{
	struct source_frame frames[INLINE_DEPTH_LIMIT];
	size_t count = object->lines ? lines_find(object->lines, address, frames) : 0;

	if (!count)
		frames[count++] = (struct source_frame){ 0 };
	for (size_t i = 0; i < count; i++) {
		bool inlined = i + 1 < count;
		AUTO_FREE char *name = NULL;
		struct symbol *added;

		if (inlined && !frames[i].name)
			continue;
		name = inlined ? demangle(frames[i].name)
			       : name_function(object, address, frames[i].name, bounds);
		frames[i].name = name;
		added = add_symbol(object, address, frames[i], inlined, out);
		if (!inlined && !added->first_line)
			added->entry = symbols_entry_at(object, address);
	}
}

void object_symbolize_loaded(struct object *object, u64 address, struct symbol_list *out)
{
	struct address_range bounds = { 0 };

	if (!add_go_names(object, address, &bounds, out))
		add_names(object, address, &bounds, out);
	out->code_start = bounds.start;
	out->code_size = bounds.end - bounds.start;
}

void object_symbolize(struct object *object, u64 address, struct symbol_list *out)
{
	if (object_lacks_lines(object, address)) {
		object_fetch_debug_file(object);
		object_load_lines(object);
	}
	object_symbolize_loaded(object, address, out);
}

void object_symbolize_offset(const struct object *object, u64 address, struct symbol_list *out)
{
	AUTO_FREE char *name = xformat("%s+0x%llx", basename(object->path), address);

	add_symbol(object, address, (struct source_frame){ .name = name }, false, out);
}
