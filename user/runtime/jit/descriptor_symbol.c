#include "runtime/jit/descriptor_symbol.h"

#include <fcntl.h>

#include "object/symbol_table.h"

#define PIECE_SIZE (64U << 10)
/* The name may also be the end of longer names, each of which is one more place. */
#define PLACE_LIMIT 16

struct search {
	u64 places[PLACE_LIMIT]; /* of the name in the string table */
	size_t count;
	u64 address;
};

static void find_name(const struct symbol_table *table, struct search *search)
{
	static const char name[] = JIT_DESCRIPTOR_SYMBOL;
	AUTO_FREE u8 *piece = xcalloc(1, PIECE_SIZE);
	u64 end = MIN(table->names_size, SECTION_SIZE_LIMIT);

	/* Pieces overlap, since the name may lie across the end of one. */
	for (u64 at = 0; at < end; at += PIECE_SIZE - (sizeof(name) - 1)) {
		size_t size = MIN(end - at, PIECE_SIZE);
		const u8 *found = piece;

		if (!elf_file_read(table->file, table->names_at + at, piece, size))
			return;
		while (search->count < PLACE_LIMIT &&
		       (found = memmem(found, piece + size - found, name, sizeof(name))))
			search->places[search->count++] = at + (found++ - piece);
	}
}

/* The last symbol wins, since the global ones come last. */
static int check_symbol(void *arg, u32 index UNUSED, const Elf64_Sym *symbol)
{
	struct search *search = arg;

	for (size_t i = 0; i < search->count; i++) {
		if (symbol->st_name == search->places[i])
			search->address = symbol->st_value;
	}
	return 0;
}

/* A program need not export it. This keeps no table in memory, and fetches no debug file. */
static u64 search_symtab(const struct object *object)
{
	int fd = fcntl(object_fd(object), F_DUPFD_CLOEXEC, 0);
	AUTO(elf_file) struct elf_file *file = NULL;
	struct search search = { 0 };
	struct symbol_table table;

	if (fd < 0 || elf_file_open(fd, &file))
		return 0;
	symbol_table_init_static(&table, file);
	find_name(&table, &search);
	if (search.count)
		symbol_table_each(&table, check_symbol, &search);
	return search.address;
}

static u64 search_object(struct object *object)
{
	struct object_symbol symbol;

	return object_find_export(object, JIT_DESCRIPTOR_SYMBOL, &symbol) ? symbol.address
									  : search_symtab(object);
}

u64 descriptor_symbol_find(struct shared_file *file)
{
	struct file_analysis *analysis;
	u64 address;

	object_lock(file->object);
	if (!file->analyses)
		file->analyses = xcalloc(OWNER_COUNT, sizeof(*file->analyses));
	analysis = &file->analyses[OWNER_JIT];
	if (!analysis->result) {
		address = search_object(file->object);
		*analysis = (struct file_analysis){ .result = xdup(&address, sizeof(address)),
						    .destroy = free };
	}
	address = *(const u64 *)analysis->result;
	object_unlock(file->object);
	return address;
}
