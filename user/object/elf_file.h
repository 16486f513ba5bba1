/*
 * The headers and bytes of an ELF file or image. A file is read with pread and never mapped, so one
 * that shrinks gives failed reads and no SIGBUS.
 */
#pragma once

#include <elf.h>

#include "base/cleanup.h"
#include "base/cursor.h"
#include "base/vec.h"

#define SECTION_SIZE_LIMIT (256U << 20)
#define BUILD_ID_LIMIT 64

struct address_range {
	u64 start, end;
};

struct elf_file {
	int fd;	   /* or -1 for an image */
	u8 *image; /* or NULL for a file */
	u64 size;
	Elf64_Ehdr header;
	VEC(Elf64_Phdr) segments;
	VEC(Elf64_Shdr) sections;
	VEC(struct address_range) code; /* sorted and disjoint */
	char *section_names;
	size_t section_names_size;
	char build_id[2 * BUILD_ID_LIMIT + 1];
	struct Elf *libelf;
};

/* Bytes that were read or decompressed. A NUL follows them. */
struct blob {
	u8 *data;
	size_t size;
};

#define AUTO_BLOB CLEANUP(cleanup_free)

static inline struct cursor blob_cursor(const struct blob *blob)
{
	return cursor_over(blob->data, blob->size);
}

/* These take over `fd` or `image`, also on failure. The errors are those of object_open(). */
int elf_file_open(int fd, struct elf_file **out);
int elf_file_open_image(void *image, size_t size, struct elf_file **out);
void elf_file_destroy(struct elf_file *file);
DEFINE_AUTO(elf_file)

size_t elf_file_memory(const struct elf_file *file);
/* A new libelf handle, which keeps every section that it reads until elf_end(); or NULL. */
struct Elf *elf_file_begin(const struct elf_file *file);

bool elf_file_read(const struct elf_file *file, u64 offset, void *out, size_t size);
/* Empty where the bytes cannot be read or pass SECTION_SIZE_LIMIT. */
struct blob elf_file_load(const struct elf_file *file, u64 offset, u64 size);
/* A section's contents, decompressed. `section` may be NULL. */
struct blob elf_file_load_section(const struct elf_file *file, const Elf64_Shdr *section);
/* The size of those, as the file claims it; and the same into room of exactly that size. */
u64 elf_file_section_size(const struct elf_file *file, const Elf64_Shdr *section);
bool elf_file_read_section(const struct elf_file *file, const Elf64_Shdr *section, void *out,
			   size_t size);

/* The file offset of an address, and how many bytes the file holds from there; 0 for none. */
u64 elf_file_locate(const struct elf_file *file, u64 address, u64 *offset);
bool elf_file_read_at(const struct elf_file *file, u64 address, void *out, size_t size);
/* The executable section, or else segment, that holds an address; or NULL. */
const struct address_range *elf_file_code_at(const struct elf_file *file, u64 address);

/* These give NULL where there is none. A section found by name has contents. */
const Elf64_Shdr *elf_file_section(const struct elf_file *file, const char *name);
const Elf64_Shdr *elf_file_section_at(const struct elf_file *file, u64 index);
const Elf64_Shdr *elf_file_section_of_type(const struct elf_file *file, u32 type);
const Elf64_Phdr *elf_file_segment(const struct elf_file *file, u32 type);

const char *elf_file_section_name(const struct elf_file *file, const Elf64_Shdr *section);
/* The value of an entry of the dynamic segment, or 0. */
u64 elf_file_dynamic(const struct elf_file *file, s64 tag);
/* Calls `visit` with the string of each entry with this tag, such as DT_NEEDED. */
void elf_file_each_dynamic_string(const struct elf_file *file, s64 tag,
				  void (*visit)(void *arg, const char *text), void *arg);
/* In a relocatable file, such as a JIT's, a symbol's value counts from its section. */
u64 elf_file_symbol_address(const struct elf_file *file, const Elf64_Sym *symbol);

/* `out` takes 2 * BUILD_ID_LIMIT + 1 bytes. It is "" for an id that is too long. */
void build_id_format(const u8 *id, size_t size, char *out);

/* Whether glibc's makecontext makes its coroutines return to the code at this address. */
bool elf_file_starts_context(const struct elf_file *file, u64 address);
