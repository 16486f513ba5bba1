/* What the tests of user/object share: opening the files that tools/make/object.mk builds. */
#pragma once

#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <sys/mman.h>

#include <cmocka.h>

#include "object/cfi_builder.h"
#include "object/elf_file.h"
#include "object/object.h"
#include "os/files.h"

#ifdef FOR_arm64
#define MACHINE "aarch64"
#define LOADER LIBRARY("ld-linux-aarch64.so.1")
#define VDSO_CLOCK "__kernel_clock_gettime"
#define VDSO_CLOCK_SHOWN VDSO_CLOCK
#else
#define MACHINE "x86_64"
#define LOADER LIBRARY("ld-linux-x86-64.so.2")
#define VDSO_CLOCK "__vdso_clock_gettime"
#define VDSO_CLOCK_SHOWN "clock_gettime"
#endif
#define LIBRARY(name) "/usr/lib/" MACHINE "-linux-gnu/" name
#define MUSL "/usr/lib/" MACHINE "-linux-musl/libc.so"

/* `name` is an absolute path, or that of a workload. */
static inline char *path_of(const char *name)
{
	if (*name == '/')
		return xdup_string(name);
	return xformat("%s/workloads/object/%s", getenv("UNSPOOL_BUILD") ?: "build", name);
}

static inline struct object *open_object(const char *name)
{
	AUTO_FREE char *path = path_of(name);
	struct object *object = NULL;

	if (object_open(open(path, O_RDONLY | O_CLOEXEC), path, -1, &object))
		fail_msg("cannot open %s", path);
	return object;
}

static inline struct blob read_bytes(const char *name)
{
	AUTO_FREE char *path = path_of(name);
	struct blob bytes = { 0 };

	assert_int_equal(file_read_path(path, 1U << 26, (char **)&bytes.data, &bytes.size), 0);
	return bytes;
}

static inline int file_of(const void *bytes, size_t size)
{
	int fd = memfd_create("object", MFD_CLOEXEC);

	assert_int_equal(file_write_all(fd, bytes, size), 0);
	return fd;
}

static inline struct object *open_bytes(const struct blob *bytes)
{
	struct object *object = NULL;

	assert_int_equal(object_open(file_of(bytes->data, bytes->size), "/x/copy.so", -1, &object),
			 0);
	return object;
}

/* The header of a section, in place. */
static inline Elf64_Shdr *section_in(const struct blob *bytes, const char *name)
{
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)bytes->data;
	Elf64_Shdr *sections = (Elf64_Shdr *)(bytes->data + header->e_shoff);
	const char *names = (const char *)bytes->data + sections[header->e_shstrndx].sh_offset;

	for (int i = 0; i < header->e_shnum; i++) {
		if (!strcmp(names + sections[i].sh_name, name))
			return &sections[i];
	}
	fail_msg("no section %s", name);
	abort();
}

static inline struct object_symbol symbol_of(struct object *object, const char *name)
{
	struct object_symbol symbol = { 0 };

	if (!object_find_symbol(object, name, &symbol))
		fail_msg("%s has no symbol %s", object_path(object), name);
	return symbol;
}

static inline struct cfi_table *table_of(struct object *object)
{
	struct cfi_table *table = NULL;

	assert_int_equal(object_build_cfi(object, &table), 0);
	return table;
}

/* The names at an address from the outermost in, as "f:22;g:17", or as "f" where it has no line. */
static inline char *names_at(struct object *object, u64 address)
{
	CLEANUP(symbol_list_deinit) struct symbol_list list = { 0 };
	char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	object_symbolize(object, address, &list);
	for (size_t i = list.symbols.count; i--;) {
		const struct symbol *symbol = &list.symbols.items[i];

		assert_int_equal(symbol->flags, i + 1 < list.symbols.count ? SYMBOL_INLINED : 0);
		fputs(symbol->name, out);
		if (symbol->line)
			fprintf(out, ":%u", symbol->line);
		fputs(i ? ";" : "", out);
	}
	fclose(out);
	return text;
}

#define assert_names(object, address, expected)                                                    \
	do {                                                                                       \
		AUTO_FREE char *names_ = names_at(object, address);                                \
		assert_string_equal(names_, expected);                                             \
	} while (0)
