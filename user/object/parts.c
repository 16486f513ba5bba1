/* The parts of an object that are read on demand: what they cost, and how they come and go. */
#include <libelf.h>

#include "base/threads.h"
#include "object/code_graph.h"
#include "object/debug_file.h"
#include "object/derive.h"
#include "object/dwarf_image.h"
#include "object/golang.h"
#include "object/internal.h"
#include "object/lines.h"
#include "object/symbols.h"

/*
 * The peak of the heap for each byte of input, rounded up from what glibc, CPython, Node.js, LLVM
 * and Go programs take.
 */
#define BYTES_PER_CFI_BYTE 4
#define BYTES_PER_UNDESCRIBED_BYTE 8
#define BYTES_PER_MINI_DEBUG_BYTE 16
/* A byte of CFI seldom describes more code than this. */
#define CODE_PER_CFI_BYTE 20

static u64 section_size(const struct elf_file *file, const char *name)
{
	u64 size = file ? elf_file_section_size(file, elf_file_section(file, name)) : 0;

	return MIN(size, SECTION_SIZE_LIMIT);
}

static u64 go_table_size(const struct elf_file *file)
{
	return section_size(file, ".gopclntab") + section_size(file, ".data.rel.ro.gopclntab");
}

static size_t layouts_cost(const struct object *object)
{
	const struct elf_file *file = object->file;
	u64 described = section_size(file, ".eh_frame") + go_table_size(file) +
			section_size(file, ".debug_frame") +
			section_size(object->debug, ".debug_frame");
	u64 code = 0;

	vec_for_each(range, &file->code)
		code += MIN(range->end - range->start, SECTION_SIZE_LIMIT);
	code = MIN(code, file->size);
	code -= MIN(code, described * CODE_PER_CFI_BYTE);
	return described * BYTES_PER_CFI_BYTE +
	       MIN(code * BYTES_PER_UNDESCRIBED_BYTE, NODE_LIMIT * sizeof(struct node));
}

static size_t symbols_cost(const struct object *object)
{
	const struct elf_file *file = object->file;
	const struct elf_file *full = elf_file_section(file, ".symtab") ? file : object->debug;
	/* A stripped file's functions are found from its CFI. */
	u64 unnamed = full ? 0 : section_size(file, ".eh_frame");

	/* The index takes as much as the symbols do, and sorting it as much again. */
	return 2 * (section_size(file, ".dynsym") + section_size(full, ".symtab") + unnamed +
		    go_table_size(file)) +
	       section_size(full, ".strtab") +
	       section_size(file, ".gnu_debugdata") * BYTES_PER_MINI_DEBUG_BYTE;
}

static struct dwarf_sources sources_of(const struct object *object)
{
	return (struct dwarf_sources){ object->debug ?: object->file, object->shared_debug,
				       object->file->image ? NULL : object->path,
				       .root_fd = object->root_fd };
}

size_t object_cost(const struct object *object, enum object_part part)
{
	struct dwarf_sources sources = sources_of(object);

	switch (part) {
	case OBJECT_LAYOUTS:
		return layouts_cost(object);
	case OBJECT_SYMBOLS:
		return symbols_are_indexed(object->symbols) || object->golang
			       ? 0
			       : symbols_cost(object);
	default:
		return object->tried_lines ? 0 : lines_cost(&sources);
	}
}

size_t object_lines_memory(const struct object *object)
{
	return lines_memory(object->lines);
}

size_t object_memory(const struct object *object)
{
	return sizeof(*object) + elf_file_memory(object->file) + elf_file_memory(object->debug) +
	       elf_file_memory(object->mini) + symbols_memory(object->symbols) +
	       lines_memory(object->lines) + golang_memory(object->golang) +
	       (object->functions.capacity + object->derived.capacity) *
		       sizeof(struct address_range);
}

void object_drop_lines(struct object *object)
{
	lines_destroy(TAKE(object->lines));
	object->tried_lines = false;
}

void object_trim(struct object *object)
{
	object_drop_lines(object);
	symbols_destroy(TAKE(object->symbols));
	elf_file_destroy(TAKE(object->mini));
	elf_end(TAKE(object->file->libelf));
	golang_destroy(TAKE(object->golang));
	vec_free(&object->functions);
	vec_free(&object->derived);
	object->tried_mini = object->tried_golang = false;
	object->tried_functions = object->tried_derived = false;
}

void object_fetch_debug_file(struct object *object)
{
	struct elf_file *debug = object->debug, *shared = object->shared_debug;

	if (object->asked_debuginfod)
		return;
	object->asked_debuginfod = true;
	if (!debug && !dwarf_part_section(object->file, PART_INFO, ""))
		debug = debug_file_download(object->file->build_id);
	if (!shared && debug != object->debug && debug)
		shared = debug_file_find_shared(debug, -1);
	if (!shared)
		shared = debug_file_download_shared(debug ?: object->file);

	LOCKED(&object->lock);

	object->debug = debug;
	object->shared_debug = shared;
}

void object_load_lines(struct object *object)
{
	struct dwarf_sources sources = sources_of(object);
	struct lines *lines = lines_create(&sources);
	LOCKED(&object->lock);

	lines_destroy(object->lines);
	object->lines = lines;
	object->tried_lines = true;
}

struct lines *object_read_dwarf(struct object *object)
{
	struct dwarf_sources sources = sources_of(object);

	sources.path = NULL;
	sources.with_locations = true;
	return lines_create(&sources);
}

const char *object_take_lines_problem(struct object *object)
{
	const char *problem = object->told_of_lines ? NULL : lines_problem(object->lines);

	object->told_of_lines |= problem != NULL;
	return problem;
}
