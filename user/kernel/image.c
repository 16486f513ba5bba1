#include "kernel/image.h"

#include <bpf/libbpf.h>
#include <elf.h>
#include <errno.h>
#include <sys/mman.h>

#include "base/embed.h"
#include "base/cleanup.h"
#include "base/util.h"
#include "label_readers.h"
#include "os/files.h"

#define LINKED_SIZE_LIMIT (256 << 20)

/* In bpf/unwind/walk_loop.h, bpf/copy/copy_loop.h, bpf/unwind/labels.c and bpf/entry.c. */
static const char *const loop_functions[] = { "take_step", "copy_for_walk", "copy_for_frame",
					      "run_label_readers" };
#define STAND_IN_FUNCTION "absent_step"
#define ALWAYS_LOADED (1U << OWNER_NATIVE | READERS_ALWAYS_LOADED)

#define EMBED(name, file)                                                                          \
	__asm__(".pushsection .rodata\n.balign 8\n" #name ": .incbin \"" file "\"\n" #name         \
		"_end:\n.popsection");                                                             \
	EMBEDDED_LABEL(name);                                                                      \
	EMBEDDED_LABEL(name##_end)

EMBED(unspool_image, "unspool.bpf.o");
EMBED(basic_image, "basic.bpf.o");
EMBED(dispatch_image, "dispatch.bpf.o");
EMBED(cookie_image, "cookie.bpf.o");
EMBED(peek_image, "peek.bpf.o");

/* The functions through which those loops enter each owner's code. */
#define ENTRANCE_COUNT 4
static const char *const entrances[OWNER_COUNT][ENTRANCE_COUNT] = {
	[OWNER_NATIVE] = { "native_step", "no_rescue", "no_copy", "no_copy" },
#define X(number, owner, name, step, rescue, copy_frames, copy_names)                              \
	[number] = { #step, #rescue, #copy_frames, #copy_names },
	RUNTIMES(X)
#undef X
};

#define X(owner, reader) [OWNER_##owner] = #reader,
static const char *const label_readers[OWNER_COUNT] = { [OWNER_NATIVE] = NULL, LABEL_READERS(X) };
#undef X

/* libbpf 1.1's linker takes only paths, so all three objects are memfds. */
static int add_object(struct bpf_linker *linker, const void *bytes, size_t size)
{
	AUTO_CLOSE int fd = memfd_create("unspool-object", MFD_CLOEXEC);
	AUTO_FREE char *path = xformat("/proc/self/fd/%d", fd);

	return file_write_all(fd, bytes, size) ?: bpf_linker__add_file(linker, path, NULL);
}

static int link_script(const char *unwinder, size_t unwinder_size, const void *script,
		       size_t script_size, struct image *out)
{
	AUTO_CLOSE int fd = memfd_create("unspool-linked", MFD_CLOEXEC);
	AUTO_FREE char *path = xformat("/proc/self/fd/%d", fd);
	struct bpf_linker *linker = bpf_linker__new(path, NULL);
	int err;

	if (!linker)
		return -errno;
	err = add_object(linker, unwinder, unwinder_size);
	err = err ?: add_object(linker, script, script_size);
	err = err ?: bpf_linker__finalize(linker);
	bpf_linker__free(linker);
	return err ?: file_read_all(fd, LINKED_SIZE_LIMIT, &out->bytes, &out->size);
}

int image_init(struct image *image, enum bpf_build build, const void *script, size_t script_size)
{
	const char *bytes = build == BUILD_BASIC ? basic_image : unspool_image;
	size_t size = (build == BUILD_BASIC ? basic_image_end : unspool_image_end) - bytes;

	if (script)
		return link_script(bytes, size, script, script_size, image);
	*image = (struct image){ xdup(bytes, size), size };
	return 0;
}

void image_deinit(struct image *image)
{
	free(TAKE(image->bytes));
}

static bool is_entrance(const char *function, owner_set owners)
{
	for (int owner = 0; owner < OWNER_COUNT; owner++) {
		for (int i = 0; owners >> owner & 1 && i < ENTRANCE_COUNT; i++) {
			if (!strcmp(function, entrances[owner][i]))
				return true;
		}
		if (owners >> owner & 1 && label_readers[owner] &&
		    !strcmp(function, label_readers[owner]))
			return true;
	}
	return false;
}

owner_set image_owners_served(owner_set owners)
{
	owner_set served = 0;

	owners |= ALWAYS_LOADED;
	for (int owner = 0; owner < OWNER_COUNT; owner++) {
		bool has_all = !label_readers[owner] || is_entrance(label_readers[owner], owners);

		for (int i = 0; i < ENTRANCE_COUNT; i++)
			has_all &= is_entrance(entrances[owner][i], owners);
		served |= (owner_set)has_all << owner;
	}
	return served;
}

/* The objects are the output of libbpf's linker, so nothing in them needs checking. */
struct symbols {
	const Elf64_Sym *all;
	size_t count;
	const char *names;
};

static const Elf64_Shdr *section_at(const struct image *image, size_t index)
{
	return (Elf64_Shdr *)(image->bytes + ((Elf64_Ehdr *)image->bytes)->e_shoff) + index;
}

static struct symbols symbols_of(const struct image *image, const Elf64_Shdr *relocations)
{
	const Elf64_Shdr *table = section_at(image, relocations->sh_link);

	return (struct symbols){ (Elf64_Sym *)(image->bytes + table->sh_offset),
				 table->sh_size / sizeof(Elf64_Sym),
				 image->bytes + section_at(image, table->sh_link)->sh_offset };
}

/* The symbol's index, or that of the null symbol. */
static size_t find_symbol(const struct symbols *symbols, const char *name)
{
	for (size_t i = 0; i < symbols->count; i++) {
		if (!strcmp(symbols->names + symbols->all[i].st_name, name))
			return i;
	}
	return STN_UNDEF;
}

/* Sends a loop's calls of all other runtimes to a function that only defers the walk. */
static void redirect_calls(struct image *image, const Elf64_Shdr *relocations,
			   const char *loop_function, owner_set owners)
{
	struct symbols symbols = symbols_of(image, relocations);
	const Elf64_Sym *loop = &symbols.all[find_symbol(&symbols, loop_function)];
	size_t stand_in = find_symbol(&symbols, STAND_IN_FUNCTION);
	Elf64_Rel *calls = (Elf64_Rel *)(image->bytes + relocations->sh_offset);

	if (loop->st_shndx != relocations->sh_info)
		return;
	for (size_t i = 0; i < relocations->sh_size / sizeof(*calls); i++) {
		const char *callee =
			symbols.names + symbols.all[ELF64_R_SYM(calls[i].r_info)].st_name;

		if (calls[i].r_offset - loop->st_value < loop->st_size &&
		    is_entrance(callee, ~owners) && !is_entrance(callee, owners))
			calls[i].r_info = ELF64_R_INFO(stand_in, ELF64_R_TYPE(calls[i].r_info));
	}
}

void image_select(const struct image *image, owner_set owners, struct image *out)
{
	*out = (struct image){ xdup(image->bytes, image->size), image->size };
	for (size_t i = 0; i < ((Elf64_Ehdr *)out->bytes)->e_shnum; i++) {
		if (section_at(out, i)->sh_type != SHT_REL)
			continue;
		for (size_t loop = 0; loop < ARRAY_SIZE(loop_functions); loop++)
			redirect_calls(out, section_at(out, i), loop_functions[loop],
				       owners | ALWAYS_LOADED);
	}
}

int image_open_one(enum small_image image, enum bpf_prog_type type, struct bpf_object **object,
		   struct bpf_program **program)
{
	const char *bytes = image == IMAGE_DISPATCHERS ? dispatch_image : cookie_image;
	const char *end = image == IMAGE_DISPATCHERS ? dispatch_image_end : cookie_image_end;
	struct bpf_object *opened = bpf_object__open_mem(bytes, end - bytes, NULL);
	struct bpf_program *each, *chosen = NULL;

	if (!opened)
		return -errno;
	bpf_object__for_each_program(each, opened) {
		bpf_program__set_autoload(each, bpf_program__type(each) == type);
		if (bpf_program__autoload(each))
			chosen = each;
	}
	if (!chosen) {
		bpf_object__close(opened);
		return -EOPNOTSUPP;
	}
	*object = opened;
	*program = chosen;
	return 0;
}

const void *image_of_peek(size_t *size)
{
	*size = peek_image_end - peek_image;
	return peek_image;
}
