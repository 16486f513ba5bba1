#include "object/elf_file.h"

#include <errno.h>
#include <libelf.h>
#include <limits.h>
#include <sys/stat.h>
#include <zlib.h>
#include <zstd.h>

#include "arch/elf_machine.h"

#define SEGMENT_LIMIT 1024
#define NAMES_LIMIT (4U << 20)
#define NOTES_LIMIT 65536
#define NOTE_SECTION_LIMIT 16
#define DYNAMIC_LIMIT 65536
#define COMPRESS_ZSTD 2 /* ELFCOMPRESS_ZSTD, which glibc names since 2.37 */

bool elf_file_read(const struct elf_file *file, u64 offset, void *out, size_t size)
{
	if (offset > file->size || size > file->size - offset)
		return false;
	if (file->image) {
		memcpy(out, file->image + offset, size);
		return true;
	}
	for (size_t done = 0; done < size;) {
		ssize_t got = TEMP_FAILURE_RETRY(
			pread(file->fd, (u8 *)out + done, size - done, (off_t)(offset + done)));

		if (got <= 0)
			return false;
		done += got;
	}
	return true;
}

struct blob elf_file_load(const struct elf_file *file, u64 offset, u64 size)
{
	AUTO_FREE u8 *data = NULL;

	if (!size || size > SECTION_SIZE_LIMIT || size > file->size)
		return (struct blob){ 0 };
	data = xreallocarray(NULL, size + 1, 1);
	if (!elf_file_read(file, offset, data, size))
		return (struct blob){ 0 };
	data[size] = 0;
	return (struct blob){ TAKE(data), size };
}

/* How a section is stored. */
struct packing {
	u32 type; /* ELFCOMPRESS_*, or 0 */
	u64 header_size, size;
};

static struct packing packing_of(const struct elf_file *file, const Elf64_Shdr *section)
{
	Elf64_Chdr header;
	u64 size;

	if (!section || section->sh_type == SHT_NOBITS)
		return (struct packing){ 0 };
	if (section->sh_flags & SHF_COMPRESSED)
		return elf_file_read(file, section->sh_offset, &header, sizeof(header))
			       ? (struct packing){ header.ch_type, sizeof(header), header.ch_size }
			       : (struct packing){ 0 };
	/* The older form of compression: "ZLIB" and a big-endian size. */
	if (starts_with(elf_file_section_name(file, section), ".zdebug") &&
	    elf_file_read(file, section->sh_offset + 4, &size, sizeof(size)))
		return (struct packing){ ELFCOMPRESS_ZLIB, 12, __builtin_bswap64(size) };
	return (struct packing){ .size = MIN(section->sh_size, file->size + 1) };
}

u64 elf_file_section_size(const struct elf_file *file, const Elf64_Shdr *section)
{
	return packing_of(file, section).size;
}

bool elf_file_read_section(const struct elf_file *file, const Elf64_Shdr *section, void *out,
			   size_t size)
{
	struct packing packing = packing_of(file, section);
	AUTO_BLOB struct blob packed = { 0 };
	uLongf unpacked = size;

	if (!size || packing.size != size)
		return false;
	if (!packing.header_size)
		return elf_file_read(file, section->sh_offset, out, size);
	packed = elf_file_load(file, section->sh_offset + packing.header_size,
			       section->sh_size - packing.header_size);
	if (!packed.size)
		return false;
	if (packing.type == COMPRESS_ZSTD)
		return ZSTD_decompress(out, size, packed.data, packed.size) == size;
	return packing.type == ELFCOMPRESS_ZLIB &&
	       uncompress(out, &unpacked, packed.data, packed.size) == Z_OK && unpacked == size;
}

struct blob elf_file_load_section(const struct elf_file *file, const Elf64_Shdr *section)
{
	u64 size = elf_file_section_size(file, section);
	AUTO_FREE u8 *data = NULL;

	if (!size || size > SECTION_SIZE_LIMIT)
		return (struct blob){ 0 };
	data = xreallocarray(NULL, size + 1, 1);
	if (!elf_file_read_section(file, section, data, size))
		return (struct blob){ 0 };
	data[size] = 0;
	return (struct blob){ TAKE(data), size };
}

u64 elf_file_locate(const struct elf_file *file, u64 address, u64 *offset)
{
	vec_for_each(segment, &file->segments) {
		u64 into = address - segment->p_vaddr;

		if (segment->p_type == PT_LOAD && into < segment->p_filesz) {
			*offset = segment->p_offset + into;
			return segment->p_filesz - into;
		}
	}
	if (file->segments.count)
		return 0;
	vec_for_each(section, &file->sections) {
		u64 into = address - section->sh_addr;

		if (section->sh_flags & SHF_ALLOC && section->sh_type != SHT_NOBITS &&
		    into < section->sh_size) {
			*offset = section->sh_offset + into;
			return section->sh_size - into;
		}
	}
	return 0;
}

bool elf_file_read_at(const struct elf_file *file, u64 address, void *out, size_t size)
{
	u64 offset = 0;

	return elf_file_locate(file, address, &offset) >= size &&
	       elf_file_read(file, offset, out, size);
}

const struct address_range *elf_file_code_at(const struct elf_file *file, u64 address)
{
	const struct address_range *code = file->code.items;
	size_t n = count_up_to(code, file->code.count, sizeof(*code), address);

	return n && address < code[n - 1].end ? &code[n - 1] : NULL;
}

const char *elf_file_section_name(const struct elf_file *file, const Elf64_Shdr *section)
{
	if (section->sh_name >= file->section_names_size)
		return "";
	return file->section_names + section->sh_name;
}

const Elf64_Shdr *elf_file_section(const struct elf_file *file, const char *name)
{
	vec_for_each(section, &file->sections) {
		if (section->sh_type != SHT_NOBITS && section->sh_size &&
		    !strcmp(elf_file_section_name(file, section), name))
			return section;
	}
	return NULL;
}

const Elf64_Shdr *elf_file_section_at(const struct elf_file *file, u64 index)
{
	return index && index < file->sections.count ? &file->sections.items[index] : NULL;
}

const Elf64_Shdr *elf_file_section_of_type(const struct elf_file *file, u32 type)
{
	vec_for_each(section, &file->sections) {
		if (section->sh_type == type)
			return section;
	}
	return NULL;
}

const Elf64_Phdr *elf_file_segment(const struct elf_file *file, u32 type)
{
	vec_for_each(segment, &file->segments) {
		if (segment->p_type == type)
			return segment;
	}
	return NULL;
}

static struct blob load_dynamic(const struct elf_file *file)
{
	const Elf64_Phdr *segment = elf_file_segment(file, PT_DYNAMIC);

	return segment ? elf_file_load(file, segment->p_offset,
				       MIN(segment->p_filesz, DYNAMIC_LIMIT))
		       : (struct blob){ 0 };
}

void elf_file_each_dynamic_string(const struct elf_file *file, s64 tag,
				  void (*visit)(void *arg, const char *text), void *arg)
{
	AUTO_BLOB struct blob entries = load_dynamic(file);
	struct cursor c = blob_cursor(&entries);
	u64 strings = elf_file_dynamic(file, DT_STRTAB), offset;
	const Elf64_Dyn *entry;

	while ((entry = cursor_bytes(&c, sizeof(*entry))) && entry->d_tag != DT_NULL) {
		u64 size = entry->d_tag == tag
				   ? elf_file_locate(file, strings + entry->d_un.d_val, &offset)
				   : 0;
		AUTO_BLOB struct blob text = { 0 };

		if (size)
			text = elf_file_load(file, offset, MIN(size, PATH_MAX));
		if (text.size)
			visit(arg, (const char *)text.data);
	}
}

u64 elf_file_dynamic(const struct elf_file *file, s64 tag)
{
	AUTO_BLOB struct blob entries = load_dynamic(file);
	struct cursor c = blob_cursor(&entries);
	const Elf64_Dyn *entry;

	while ((entry = cursor_bytes(&c, sizeof(*entry))) && entry->d_tag != DT_NULL) {
		if (entry->d_tag == tag)
			return entry->d_un.d_val;
	}
	return 0;
}

u64 elf_file_symbol_address(const struct elf_file *file, const Elf64_Sym *symbol)
{
	const Elf64_Shdr *section = elf_file_section_at(file, symbol->st_shndx);

	return symbol->st_value + (section && file->header.e_type == ET_REL ? section->sh_addr : 0);
}

void build_id_format(const u8 *id, size_t size, char *out)
{
	*out = 0;
	for (size_t i = 0; i < size && size <= BUILD_ID_LIMIT; i++)
		snprintf(out + 2 * i, 3, "%02x", id[i]);
}

static void read_notes(struct elf_file *file, u64 offset, u64 size)
{
	AUTO_BLOB struct blob notes = elf_file_load(file, offset, MIN(size, NOTES_LIMIT));
	struct cursor c = blob_cursor(&notes);

	while (cursor_left(&c) && !file->build_id[0]) {
		u64 name_size = cursor_u32(&c), id_size = cursor_u32(&c), type = cursor_u32(&c);
		const char *name = cursor_bytes(&c, roundup(name_size, 4));
		const u8 *id = cursor_bytes(&c, roundup(id_size, 4));

		if (id && type == NT_GNU_BUILD_ID && name_size == 4 && !memcmp(name, "GNU", 4))
			build_id_format(id, id_size, file->build_id);
	}
}

static void read_build_id(struct elf_file *file)
{
	int budget = NOTE_SECTION_LIMIT;

	vec_for_each(section, &file->sections) {
		if (section->sh_type == SHT_NOTE && !file->build_id[0] && budget-- > 0)
			read_notes(file, section->sh_offset, section->sh_size);
	}
	vec_for_each(segment, &file->segments) {
		if (segment->p_type == PT_NOTE && !file->build_id[0])
			read_notes(file, segment->p_offset, segment->p_filesz);
	}
}

static void add_code(struct elf_file *file, u64 start, u64 size)
{
	/* Nothing in user space lies so high, and below it no sum of addresses overflows. */
	if (size && !((start | size) >> 62))
		vec_push(&file->code, { start, start + size });
}

static void find_code(struct elf_file *file)
{
	size_t kept = 0;

	vec_for_each(section, &file->sections) {
		if (section->sh_flags & SHF_EXECINSTR)
			add_code(file, section->sh_addr, section->sh_size);
	}
	if (!file->code.count) {
		vec_for_each(segment, &file->segments) {
			if (segment->p_type == PT_LOAD && segment->p_flags & PF_X)
				add_code(file, segment->p_vaddr, segment->p_memsz);
		}
	}
	vec_sort(&file->code, compare_leading_u64);
	vec_for_each(range, &file->code) {
		if (!kept || range->start >= file->code.items[kept - 1].end)
			file->code.items[kept++] = *range;
	}
	file->code.count = kept;
}

/* A program runs without its section headers, so damaged ones are only left out. */
static void read_sections(struct elf_file *file)
{
	const Elf64_Ehdr *header = &file->header;
	const Elf64_Shdr *names;
	struct blob blob;

	if (header->e_shentsize != sizeof(Elf64_Shdr))
		return;
	blob = elf_file_load(file, header->e_shoff, header->e_shnum * sizeof(Elf64_Shdr));
	file->sections.items = (Elf64_Shdr *)blob.data;
	file->sections.count = blob.size / sizeof(Elf64_Shdr);
	names = elf_file_section_at(file, header->e_shstrndx);
	if (!names)
		return;
	blob = elf_file_load(file, names->sh_offset, MIN(names->sh_size, NAMES_LIMIT));
	file->section_names = (char *)blob.data;
	file->section_names_size = blob.size;
}

static int read_headers(struct elf_file *file)
{
	Elf64_Ehdr *header = &file->header;

	if (!elf_file_read(file, 0, header, SELFMAG) || memcmp(header, ELFMAG, SELFMAG) != 0)
		return -ENOEXEC;
	if (!elf_file_read(file, 0, header, sizeof(*header)))
		return -EBADMSG;
	if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_ident[EI_DATA] != ELFDATA2LSB ||
	    (header->e_machine != machine_elf_number() && !file->image))
		return -EOPNOTSUPP;
	if (header->e_phnum &&
	    (header->e_phnum > SEGMENT_LIMIT || header->e_phentsize != sizeof(Elf64_Phdr) ||
	     !elf_file_read(file, header->e_phoff, vec_extend(&file->segments, header->e_phnum),
			    header->e_phnum * sizeof(Elf64_Phdr))))
		return -EBADMSG;
	read_sections(file);
	if (!file->segments.count && !file->sections.count)
		return -EBADMSG;
	read_build_id(file);
	find_code(file);
	return 0;
}

static void relocate_section(struct elf_file *file, const Elf64_Shdr *relocations,
			     const struct blob *symbols)
{
	const Elf64_Shdr *target = elf_file_section_at(file, relocations->sh_info);
	AUTO_BLOB struct blob entries = elf_file_load_section(file, relocations);
	struct cursor c = blob_cursor(&entries);
	const Elf64_Rela *entry;

	if (!target || target->sh_flags & SHF_EXECINSTR || target->sh_offset > file->size ||
	    target->sh_size > file->size - target->sh_offset)
		return;
	while ((entry = cursor_bytes(&c, sizeof(*entry)))) {
		u64 index = ELF64_R_SYM(entry->r_info), value;
		size_t size;

		if (index >= symbols->size / sizeof(Elf64_Sym))
			continue;
		value = elf_file_symbol_address(file, (const Elf64_Sym *)symbols->data + index) +
			entry->r_addend;
		size = machine_relocate(ELF64_R_TYPE(entry->r_info),
					target->sh_addr + entry->r_offset, &value);
		if (entry->r_offset < target->sh_size && size <= target->sh_size - entry->r_offset)
			memcpy(file->image + target->sh_offset + entry->r_offset, &value, size);
	}
}

/* LLVM's JITs fill in the addresses of sections and leave the relocations to the debugger. */
static void relocate_image(struct elf_file *file)
{
	AUTO_BLOB struct blob symbols =
		elf_file_load_section(file, elf_file_section_of_type(file, SHT_SYMTAB));
	u64 budget = file->size;

	vec_for_each(section, &file->sections) {
		if (section->sh_type != SHT_RELA || section->sh_flags & SHF_COMPRESSED ||
		    section->sh_size > budget)
			continue;
		budget -= section->sh_size;
		relocate_section(file, section, &symbols);
	}
}

static int create(int fd, void *image, u64 size, struct elf_file **out)
{
	AUTO(elf_file) struct elf_file *file = xcalloc(1, sizeof(*file));
	int err;

	file->fd = fd;
	file->image = image;
	file->size = size;
	err = read_headers(file);
	if (err)
		return err;
	if (image && file->header.e_type == ET_REL &&
	    file->header.e_machine == machine_elf_number())
		relocate_image(file);
	*out = TAKE(file);
	return 0;
}

int elf_file_open(int fd, struct elf_file **out)
{
	struct stat status;

	return create(fd, NULL, fstat(fd, &status) ? 0 : status.st_size, out);
}

int elf_file_open_image(void *image, size_t size, struct elf_file **out)
{
	return create(-1, image, size, out);
}

void elf_file_destroy(struct elf_file *file)
{
	if (!file)
		return;
	elf_end(file->libelf);
	if (file->fd >= 0)
		close(file->fd);
	free(file->image);
	vec_free(&file->segments);
	vec_free(&file->sections);
	vec_free(&file->code);
	free(file->section_names);
	free(file);
}

size_t elf_file_memory(const struct elf_file *file)
{
	if (!file)
		return 0;
	return sizeof(*file) + (file->image ? file->size : 0) + file->section_names_size +
	       file->segments.count * sizeof(Elf64_Phdr) +
	       file->sections.count * sizeof(Elf64_Shdr);
}

struct Elf *elf_file_begin(const struct elf_file *file)
{
	/* libelf would believe an extended section count of billions. */
	if (!file->sections.count && file->header.e_shoff)
		return NULL;
	elf_version(EV_CURRENT);
	if (file->image)
		return elf_memory((char *)file->image, file->size);
	return elf_begin(file->fd, ELF_C_READ, NULL);
}

bool elf_file_starts_context(const struct elf_file *file, u64 address)
{
	u8 code[CONTEXT_START_PATTERN_SIZE];

	return elf_file_read_at(file, address, code, sizeof(code)) && machine_starts_context(code);
}
