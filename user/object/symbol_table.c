#include "object/symbol_table.h"

#include <libelf.h>

#include "base/symbol.h"

#define SYMBOL_LIMIT (4U << 20)
#define CHAIN_LIMIT 4096
#define VERSION_HIDDEN 0x8000

/* The header of .gnu.hash. A Bloom filter, the buckets and the chains follow it. */
struct gnu_hash {
	u32 bucket_count, first_symbol, filter_words, filter_shift;
};

static u32 read_word(const struct symbol_table *table, u64 offset)
{
	u32 word;

	return elf_file_read(table->file, offset, &word, sizeof(word)) ? word : 0;
}

void symbol_table_init_static(struct symbol_table *table, const struct elf_file *file)
{
	const Elf64_Shdr *symbols = file ? elf_file_section_of_type(file, SHT_SYMTAB) : NULL;
	const Elf64_Shdr *names = symbols ? elf_file_section_at(file, symbols->sh_link) : NULL;

	*table = (struct symbol_table){ .file = file };
	if (!names)
		return;
	table->symbols_at = symbols->sh_offset;
	table->count = MIN(symbols->sh_size / sizeof(Elf64_Sym), SYMBOL_LIMIT);
	table->names_at = names->sh_offset;
	table->names_size = names->sh_size;
}

static bool read_gnu_hash(const struct symbol_table *table, struct gnu_hash *header, u64 *buckets,
			  u64 *chains)
{
	if (!table->gnu_hash_at ||
	    !elf_file_read(table->file, table->gnu_hash_at, header, sizeof(*header)))
		return false;
	*buckets = table->gnu_hash_at + sizeof(*header) + header->filter_words * 8ULL;
	*chains = *buckets + header->bucket_count * 4ULL - header->first_symbol * 4ULL;
	return header->bucket_count && header->bucket_count <= SYMBOL_LIMIT;
}

/* Without section headers, only the end of the last hash chain tells how many symbols there are. */
static u64 count_dynamic(const struct symbol_table *table)
{
	const Elf64_Shdr *section = elf_file_section_of_type(table->file, SHT_DYNSYM);
	AUTO_BLOB struct blob bytes = { 0 };
	u64 buckets, chains, last = 0;
	struct gnu_hash header;

	if (section)
		return section->sh_size / sizeof(Elf64_Sym);
	if (!read_gnu_hash(table, &header, &buckets, &chains))
		return table->hash_at ? read_word(table, table->hash_at + 4) : 0;
	bytes = elf_file_load(table->file, buckets, header.bucket_count * 4ULL);
	for (size_t i = 0; i < bytes.size / 4; i++)
		last = MAX(last, ((const u32 *)bytes.data)[i]);
	if (!last)
		return header.first_symbol;
	for (int i = 0; i < CHAIN_LIMIT && !(read_word(table, chains + last * 4) & 1); i++)
		last++;
	return last + 1;
}

static u64 dynamic_offset(const struct elf_file *file, s64 tag)
{
	u64 address = elf_file_dynamic(file, tag), offset = 0;

	if (address)
		elf_file_locate(file, address, &offset);
	return offset;
}

void symbol_table_init_dynamic(struct symbol_table *table, const struct elf_file *file)
{
	u64 count;

	*table = (struct symbol_table){
		.file = file,
		.symbols_at = dynamic_offset(file, DT_SYMTAB),
		.names_at = dynamic_offset(file, DT_STRTAB),
		.names_size = elf_file_dynamic(file, DT_STRSZ),
		.gnu_hash_at = dynamic_offset(file, DT_GNU_HASH),
		.hash_at = dynamic_offset(file, DT_HASH),
		.versions_at = dynamic_offset(file, DT_VERSYM),
	};
	count = table->symbols_at && table->names_at ? count_dynamic(table) : 0;
	table->count = MIN(count, SYMBOL_LIMIT);
}

bool symbol_table_get(const struct symbol_table *table, u64 index, Elf64_Sym *symbol)
{
	return index < table->count &&
	       elf_file_read(table->file, table->symbols_at + index * sizeof(*symbol), symbol,
			     sizeof(*symbol));
}

static bool is_defined(const struct symbol_table *table, const Elf64_Sym *symbol)
{
	u8 type = ELF64_ST_TYPE(symbol->st_info);

	return symbol->st_shndx != SHN_UNDEF && type != STT_FILE && type != STT_SECTION &&
	       symbol->st_name && symbol->st_name < table->names_size;
}

/*
 * Arm's assemblers mark where code and data begin with labels named $x and $d, which may have a
 * suffix. `known` has the last name of each kind, which most linkers store only once.
 */
static bool is_mapping_symbol(const struct symbol_table *table, const Elf64_Sym *symbol,
			      u32 known[2])
{
	char name[3];

	if (symbol->st_info != ELF64_ST_INFO(STB_LOCAL, STT_NOTYPE) || symbol->st_size)
		return false;
	if (symbol->st_name == known[0] || symbol->st_name == known[1])
		return true;
	if (!elf_file_read(table->file, table->names_at + symbol->st_name, name, sizeof(name)) ||
	    name[0] != '$' || (name[1] != 'x' && name[1] != 'd') || (name[2] && name[2] != '.'))
		return false;
	known[name[1] == 'x'] = symbol->st_name;
	return true;
}

int symbol_table_each(const struct symbol_table *table,
		      int (*visit)(void *arg, u32 index, const Elf64_Sym *symbol), void *arg)
{
	Elf64_Sym chunk[1024];
	u32 mapping_names[2] = { 0 };
	int result = 0;

	for (u64 first = 0; first < table->count && !result; first += ARRAY_SIZE(chunk)) {
		size_t count = MIN(ARRAY_SIZE(chunk), table->count - first);

		if (!elf_file_read(table->file, table->symbols_at + first * sizeof(*chunk), chunk,
				   count * sizeof(*chunk)))
			break;
		for (size_t i = 0; i < count && !result; i++) {
			if (is_defined(table, &chunk[i]) &&
			    !is_mapping_symbol(table, &chunk[i], mapping_names))
				result = visit(arg, first + i, &chunk[i]);
		}
	}
	return result;
}

/* A JIT's image has no versions, and in its names "@" may mean anything. */
static void drop_version(const struct symbol_table *table, char *name)
{
	if (table->file->segments.count)
		*strchrnul(name, '@') = 0;
}

char *symbol_table_name(const struct symbol_table *table, u32 offset)
{
	char name[SYMBOL_NAME_LIMIT + 1];
	size_t size = offset < table->names_size ? table->names_size - offset : 0;

	size = MIN(size, SYMBOL_NAME_LIMIT);
	name[elf_file_read(table->file, table->names_at + offset, name, size) ? size : 0] = 0;
	drop_version(table, name);
	return xdup_string(name);
}

struct blob symbol_table_load_names(const struct symbol_table *table)
{
	struct blob names = { 0 };

	if (table->count)
		names = elf_file_load(table->file, table->names_at, table->names_size);
	for (size_t at = 0; at < names.size; at += strlen((char *)names.data + at) + 1)
		drop_version(table, (char *)names.data + at);
	return names;
}

bool symbol_table_matches(const struct symbol_table *table, u64 index, const char *name,
			  Elf64_Sym *symbol)
{
	AUTO_FREE char *found = NULL;

	if (!symbol_table_get(table, index, symbol) || !is_defined(table, symbol))
		return false;
	found = symbol_table_name(table, symbol->st_name);
	return !strcmp(found, name);
}

bool symbol_table_is_old_version(const struct symbol_table *table, u64 index)
{
	return table->versions_at &&
	       read_word(table, table->versions_at + index * 2) & VERSION_HIDDEN;
}

struct lookup {
	const struct symbol_table *table;
	const char *name;
	Elf64_Sym *symbol;
	bool found;
};

/* True when the search is over: an old version of the symbol will do only if no other follows. */
static bool consider(struct lookup *lookup, u64 index)
{
	const struct symbol_table *table = lookup->table;
	Elf64_Sym symbol;

	if (!symbol_table_matches(table, index, lookup->name, &symbol))
		return false;
	*lookup->symbol = symbol;
	lookup->found = true;
	return !symbol_table_is_old_version(table, index);
}

static void search_gnu_hash(struct lookup *lookup)
{
	const struct symbol_table *table = lookup->table;
	u32 hash = elf_gnu_hash(lookup->name);
	u64 buckets, chains, index;
	struct gnu_hash header;

	if (!read_gnu_hash(table, &header, &buckets, &chains))
		return;
	index = read_word(table, buckets + hash % header.bucket_count * 4ULL);
	for (int i = 0; i < CHAIN_LIMIT && index && index < table->count; i++, index++) {
		u32 word = read_word(table, chains + index * 4);

		if (((word | 1) == (hash | 1) && consider(lookup, index)) || word & 1)
			break;
	}
}

static void search_hash(struct lookup *lookup)
{
	const struct symbol_table *table = lookup->table;
	u64 count = read_word(table, table->hash_at), buckets = table->hash_at + 8;
	u64 index = count ? read_word(table, buckets + elf_hash(lookup->name) % count * 4) : 0;

	for (int i = 0; i < CHAIN_LIMIT && index && !consider(lookup, index); i++)
		index = read_word(table, buckets + (count + index) * 4);
}

bool symbol_table_lookup(const struct symbol_table *table, const char *name, Elf64_Sym *symbol)
{
	struct lookup lookup = { .table = table, .name = name, .symbol = symbol };

	if (table->gnu_hash_at)
		search_gnu_hash(&lookup);
	else if (table->hash_at)
		search_hash(&lookup);
	return lookup.found;
}
