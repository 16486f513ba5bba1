/* The layouts here are those of Go's runtime/symtab.go, runtime2.go and symtabinl.go. */
#include "object/golang.h"

#include <ctype.h>
#include <stdint.h>

#include "object/relocations.h"

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1
#define PCDATA_INLINE_INDEX 2
#define FUNCDATA_INLINE_TREE 3
#define BUILD_INFO_HEADER_SIZE 32 /* see debug/buildinfo */

/* The runtime has about 2,000 functions, and only a few small packages come before it. */
#define PARTIAL_FUNCTIONS 8192
#define PARTIAL_BYTES (768 << 10) /* of names, and of the functions' records */

/* Words of runtime.moduledata. */
#define MODULE_TEXT 22
#define MODULE_TYPES_1_18 35
#define MODULE_TYPES_1_20 37
#define MODULE_FUNCTION_DATA_1_18 38
#define MODULE_FUNCTION_DATA_1_20 40
#define MODULE_WORDS 56 /* that are searched; Go 1.27 has its function data in word 43 */

struct header {
	u32 magic;
	u16 zero;
	u8 instruction_size, pointer_size;
	u64 function_count, file_count;
	u64 text; /* 0 since Go 1.26, and where it needs a relocation */
	u64 names, units, files, values, functions;
};

struct golang {
	const struct elf_file *file;
	struct blob table;
	struct header header;
	u64 address;
	u64 text;
	u64 types;
	u64 function_data; /* 0 if unknown */
};

static bool is_header(const struct header *header, u64 size)
{
	return (header->magic == MAGIC_1_18 || header->magic == MAGIC_1_20) && !header->zero &&
	       header->instruction_size && header->pointer_size == 8 &&
	       header->names >= sizeof(*header) && header->names <= header->units &&
	       header->units <= header->files && header->files <= header->values &&
	       header->values <= header->functions && header->functions < size &&
	       header->function_count < (size - header->functions) / 8;
}

/* An external linker may have merged the table into a larger section. */
static bool load_table(struct golang *golang, const char *name)
{
	const Elf64_Shdr *section = elf_file_section(golang->file, name);
	AUTO_BLOB struct blob bytes = elf_file_load_section(golang->file, section);

	for (size_t at = 0; at + sizeof(golang->header) <= bytes.size; at += 8) {
		if (!is_header((const struct header *)(bytes.data + at), bytes.size - at))
			continue;
		memcpy(&golang->header, bytes.data + at, sizeof(golang->header));
		memmove(bytes.data, bytes.data + at, bytes.size - at + 1);
		golang->table = (struct blob){ TAKE(bytes.data), bytes.size - at };
		golang->address = section->sh_addr + at;
		return true;
	}
	return false;
}

static bool load_part(struct golang *golang, u64 offset, u64 size)
{
	return offset < golang->table.size &&
	       elf_file_read_at(golang->file, golang->address + offset, golang->table.data + offset,
				MIN(size, golang->table.size - offset));
}

/* The rest of the table stays zero, and so takes no memory. */
static bool load_table_partly(struct golang *golang, const char *name)
{
	const Elf64_Shdr *section = elf_file_section(golang->file, name);
	struct header *header = &golang->header;

	if (!section || section->sh_size > MIN(golang->file->size, SECTION_SIZE_LIMIT) ||
	    !elf_file_read_at(golang->file, section->sh_addr, header, sizeof(*header)) ||
	    !is_header(header, section->sh_size))
		return false;
	golang->table = (struct blob){ xcalloc(section->sh_size + 1, 1), section->sh_size };
	golang->address = section->sh_addr;
	/* The records follow an index with two words for each function. */
	if (!load_part(golang, header->names, PARTIAL_BYTES) ||
	    !load_part(golang, header->functions, (PARTIAL_FUNCTIONS + 1) * 8) ||
	    !load_part(golang, header->functions + header->function_count * 8, PARTIAL_BYTES))
		header->function_count = 0;
	header->function_count = MIN(header->function_count, PARTIAL_FUNCTIONS);
	return true;
}

/*
 * Since Go 1.26, the function data lie at the end of the table, and the next word of the module's
 * record is the table's end. That pair is searched for, since releases add words before it and keep
 * the magic number. 0 if the record has no known layout.
 */
static u64 find_function_data(const struct golang *golang, const u64 module[MODULE_WORDS])
{
	u64 functions = golang->address + golang->header.functions;
	u64 end = golang->address + golang->table.size, offset;
	size_t usual = golang->header.magic == MAGIC_1_18 ? MODULE_FUNCTION_DATA_1_18
							  : MODULE_FUNCTION_DATA_1_20;

	for (size_t i = usual; i + 1 < MODULE_WORDS && golang->header.magic != MAGIC_1_18; i++) {
		if (functions < module[i] && module[i] < module[i + 1] && module[i + 1] <= end)
			return module[i];
	}
	/* Before that, the three words in front were the bounds of the types and more constants. */
	if (module[usual - 3] > module[usual - 2] ||
	    !elf_file_locate(golang->file, module[usual], &offset))
		return 0;
	return module[usual];
}

/* A stripped file has no symbol for the module's record, but it starts with known pointers. */
static bool find_module(struct golang *golang, const char *name, bool relocate)
{
	const Elf64_Shdr *section = elf_file_section(golang->file, name);
	AUTO_BLOB struct blob bytes = elf_file_load_section(golang->file, section);
	const u64 *words = (const u64 *)bytes.data;

	if (relocate && bytes.size)
		relocations_apply_relative(golang->file, section->sh_addr, &bytes);
	for (size_t i = 0; i + MODULE_WORDS <= bytes.size / 8; i++) {
		if (words[i] == golang->address &&
		    words[i + 1] == golang->address + golang->header.names) {
			golang->text = words[i + MODULE_TEXT];
			golang->types =
				words[i + (golang->header.magic == MAGIC_1_18 ? MODULE_TYPES_1_18
									      : MODULE_TYPES_1_20)];
			golang->function_data = find_function_data(golang, &words[i]);
			return true;
		}
	}
	return false;
}

static struct golang *create(const struct elf_file *file,
			     bool (*load)(struct golang *golang, const char *name))
{
	struct golang golang = { .file = file };

	if (!load(&golang, ".gopclntab") && !load(&golang, ".data.rel.ro.gopclntab") &&
	    !(elf_file_section(file, ".go.buildinfo") && load_table(&golang, ".data.rel.ro")))
		return NULL;
	golang.text = golang.header.text;
	/* GNU ld also writes a pointer in the place that the loader will relocate. lld does not. */
	for (int relocate = 0; relocate < 2; relocate++) {
		if (find_module(&golang, ".go.module", relocate) ||
		    find_module(&golang, ".noptrdata", relocate))
			break;
	}
	if (!elf_file_code_at(file, golang.text)) {
		free(golang.table.data);
		return NULL;
	}
	return xdup(&golang, sizeof(golang));
}

struct golang *golang_create(const struct elf_file *file)
{
	return create(file, load_table);
}

struct golang *golang_create_partly(const struct elf_file *file)
{
	return create(file, load_table_partly);
}

bool golang_knows_inlined_calls(const struct golang *golang)
{
	return golang->function_data;
}

u64 golang_types(const struct golang *golang)
{
	return golang->types;
}

void golang_version(const struct golang *golang, char *out, size_t size)
{
	const Elf64_Shdr *section = elf_file_section(golang->file, ".go.buildinfo");
	AUTO_BLOB struct blob bytes = elf_file_load_section(golang->file, section);
	struct cursor c = blob_cursor(&bytes);
	const char *text;
	u64 length;

	cursor_bytes(&c, BUILD_INFO_HEADER_SIZE);
	length = cursor_uleb(&c);
	text = cursor_bytes(&c, length);
	length = text ? MIN(length, size - 1) : 0;
	for (; length && isprint((u8)*text); length--)
		*out++ = *text++;
	*out = '\0';
}

void golang_destroy(struct golang *golang)
{
	if (golang)
		free(golang->table.data);
	free(golang);
}

size_t golang_memory(const struct golang *golang)
{
	return golang ? golang->table.size : 0;
}

const struct elf_file *golang_file(const struct golang *golang)
{
	return golang->file;
}

static struct cursor cursor_at(const struct golang *golang, u64 offset)
{
	struct cursor c = blob_cursor(&golang->table);

	cursor_seek(&c, offset);
	return c;
}

static u32 word_at(const struct golang *golang, u64 offset)
{
	struct cursor c = cursor_at(golang, offset);

	return cursor_u32(&c);
}

static const char *string_at(const struct golang *golang, u64 offset)
{
	return offset < golang->table.size ? (const char *)golang->table.data + offset : "";
}

static u64 function_start(const struct golang *golang, u64 index)
{
	return golang->text + word_at(golang, golang->header.functions + index * 8);
}

bool golang_function(const struct golang *golang, u32 index, struct go_function *out)
{
	u64 functions = golang->header.functions, table_count, data_count;
	struct cursor c =
		cursor_at(golang, functions + word_at(golang, functions + index * 8ULL + 4));

	if (index >= golang->header.function_count)
		return false;
	out->range.start = function_start(golang, index);
	out->range.end = function_start(golang, index + 1ULL);
	cursor_bytes(&c, 4); /* the start again */
	out->name = string_at(golang, golang->header.names + cursor_u32(&c));
	cursor_bytes(&c, 8); /* the size of its arguments, and its call of deferreturn */
	out->heights = cursor_u32(&c);
	out->files = cursor_u32(&c);
	out->lines = cursor_u32(&c);
	table_count = cursor_u32(&c);
	out->unit = cursor_u32(&c);
	cursor_bytes(&c, golang->header.magic == MAGIC_1_18 ? 1 : 5); /* its first line, its id */
	out->flags = cursor_u8(&c);
	cursor_bytes(&c, 1);
	data_count = cursor_u8(&c);
	out->inlines = table_count > PCDATA_INLINE_INDEX
			       ? word_at(golang, c.at + PCDATA_INLINE_INDEX * 4ULL)
			       : 0;
	out->inline_tree =
		data_count > FUNCDATA_INLINE_TREE
			? word_at(golang, c.at + (table_count + FUNCDATA_INLINE_TREE) * 4)
			: UINT32_MAX;
	return !c.failed && out->range.start <= out->range.end;
}

struct go_values golang_values(const struct golang *golang, const struct go_function *function,
			       u32 table)
{
	return (struct go_values){
		.cursor = cursor_at(golang, table ? golang->header.values + table : ~0ULL),
		.end = function->range.start,
		.limit = function->range.end,
		.value = -1,
		.unit = golang->header.instruction_size,
	};
}

bool go_values_next(struct go_values *values)
{
	bool is_first = !values->start;
	u32 change = cursor_uleb(&values->cursor), size = cursor_uleb(&values->cursor);

	if ((!change && !is_first) || !size || values->end >= values->limit)
		return false;
	values->value = (s32)((u32)values->value + (change & 1 ? ~(change >> 1) : change >> 1));
	values->start = values->end;
	values->end = MIN(values->start + (u64)size * values->unit, values->limit);
	return true;
}

/* -1 where the table has none. */
static s32 value_at(const struct golang *golang, const struct go_function *function, u32 table,
		    u64 address)
{
	struct go_values values = golang_values(golang, function, table);

	while (go_values_next(&values)) {
		if (address < values.end)
			return values.value;
	}
	return -1;
}

static struct source_frame source_at(const struct golang *golang,
				     const struct go_function *function, u64 address)
{
	s32 file = value_at(golang, function, function->files, address);
	s32 line = value_at(golang, function, function->lines, address);
	struct source_frame frame = { .name = function->name };
	u64 slot = golang->header.units + ((u64)function->unit + (u32)file) * 4;

	if (file >= 0 && line >= 0) {
		frame.file = string_at(golang, golang->header.files + word_at(golang, slot));
		frame.line = line;
	}
	return frame;
}

/* If `*address` is in an inlined function, gives its name and moves to the place of its call. */
static const char *leave_inlined_call(const struct golang *golang,
				      const struct go_function *function, u64 *address)
{
	bool is_old = golang->header.magic == MAGIC_1_18;
	s32 index = value_at(golang, function, function->inlines, *address);
	u64 record =
		golang->function_data + function->inline_tree + (u64)index * (is_old ? 20 : 16);
	struct {
		u32 name, call;
	} fields;

	if (index < 0 || !golang->function_data || function->inline_tree == UINT32_MAX ||
	    !elf_file_read_at(golang->file, record + (is_old ? 12 : 4), &fields, sizeof(fields)))
		return NULL;
	*address = function->range.start + fields.call;
	return string_at(golang, golang->header.names + fields.name);
}

bool golang_function_at(const struct golang *golang, u64 address, struct go_function *out)
{
	u64 low = 0, high = golang->header.function_count;

	while (low < high) {
		u64 middle = (low + high) / 2;

		if (function_start(golang, middle) <= address)
			low = middle + 1;
		else
			high = middle;
	}
	/* C code that Go's linker took in has entries too, but no tables and poorer names. */
	return low && golang_function(golang, low - 1, out) && address < out->range.end &&
	       out->heights && *out->name;
}

size_t golang_find(const struct golang *golang, u64 address,
		   struct source_frame frames[INLINE_DEPTH_LIMIT], struct address_range *bounds)
{
	struct go_function function;

	if (!golang_function_at(golang, address, &function))
		return 0;
	*bounds = function.range;
	for (size_t count = 1;; count++) {
		const char *inlined;

		frames[count - 1] = source_at(golang, &function, address);
		inlined = leave_inlined_call(golang, &function, &address);
		if (!inlined || !*inlined || count == INLINE_DEPTH_LIMIT)
			return count;
		frames[count - 1].name = inlined;
	}
}
