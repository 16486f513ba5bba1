/*
 * One ELF file or in-memory ELF image: its symbols, lines and frame layouts. Addresses are the
 * file's own. Everything is read when first asked for, and nothing in the file is trusted.
 */
#pragma once

#include "base/cleanup.h"
#include "base/symbol.h"
#include "cfi.h"

struct object;

/*
 * Takes over `fd`, also on failure. `path` is the file's name in the target, whose root folder
 * `root_fd` (borrowed for this call; -1 for ours) is searched for debug files before our own.
 * Fails in silence: -ENOEXEC for a file that is no ELF, -EOPNOTSUPP for another architecture or 32
 * bits, -EBADMSG for a corrupt one.
 */
int object_open(int fd, const char *path, int root_fd, struct object **out);
/*
 * The same for a copy of `size` bytes at `image`: the vDSO, or a JIT's symbol file. An image for
 * another 64-bit processor has names, but no frame layouts.
 */
int object_open_memory(const void *image, size_t size, const char *name, struct object **out);
void object_destroy(struct object *object);
DEFINE_AUTO(object)

/*
 * Threads that share an object take turns by this lock, which the same thread may take again. Names
 * and handles that the object hands out hold only until it is unlocked. Its path, file descriptor
 * and build id, the conversions of offsets, and object_read() need no lock.
 */
void object_lock(struct object *object);
bool object_try_lock(struct object *object);
void object_unlock(struct object *object);

const char *object_path(const struct object *object);
/* The open file, or -1 for an image. */
int object_fd(const struct object *object);
/* In hexadecimal, or "". */
const char *object_build_id(struct object *object);

/* What an object reads when it is first needed, and can read again. */
enum object_part {
	OBJECT_LAYOUTS, /* only while object_build_cfi() runs */
	OBJECT_SYMBOLS,
	OBJECT_LINES,
	OBJECT_PART_COUNT,
};

/* Roughly the most heap that reading a part takes; 0 if it has been read, or there is none. */
size_t object_cost(const struct object *object, enum object_part part);
/* Roughly the heap that it holds in all, and the part of that which holds lines. */
size_t object_memory(const struct object *object);
size_t object_lines_memory(const struct object *object);
/* Frees whatever can be read again, or only the lines. Names that it handed out become invalid. */
void object_trim(struct object *object);
void object_drop_lines(struct object *object);

/* Whether lines for this address may be had, but have not been read. */
bool object_lacks_lines(struct object *object, u64 address);
/*
 * These two may take long, and so lock the object only to add what they have read. Only one thread
 * may call them. The first asks debuginfod, once, for a debug file that the object lacks.
 */
void object_fetch_debug_file(struct object *object);
void object_load_lines(struct object *object);
/*
 * Its DWARF with the locations of variables, but without split units; or NULL. The caller gives it
 * to lines_destroy() before the object ends.
 */
struct lines *object_read_dwarf(struct object *object);
/* Why some lines or inlined calls could not be read, or NULL. It is given only once. */
const char *object_take_lines_problem(struct object *object);

/* The address of the code at a file offset, as an executable mapping gives it, and back. */
bool object_offset_to_address(struct object *object, u64 offset, u64 *address);
bool object_address_to_offset(struct object *object, u64 address, u64 *offset);
/* The file's bytes at an address. */
int object_read(struct object *object, u64 address, void *out, size_t size);

/* The part of a loadable segment that the file holds. */
struct object_segment {
	u64 address, offset, size;
	bool executable;
};

/* False past the last one. Like the next two, this needs no lock. */
bool object_segment(const struct object *object, u32 index, struct object_segment *out);
/* From the first byte of its code to the end of the last. */
void object_code_bounds(const struct object *object, u64 *start, u64 *end);
/* Whether it has a .text section. A copy of a file's first pages has none. */
bool object_has_text(const struct object *object);

struct object_symbol {
	const char *name; /* as stored: mangled, without a version */
	u64 address, size;
	u8 type; /* STT_FUNC, STT_OBJECT, STT_TLS, ... */
};

/* A symbol that .dynsym defines. This is cheap enough to ask of every object that is mapped. */
bool object_find_export(struct object *object, const char *name, struct object_symbol *out);
/* Its address, or 0 if there is none. */
static inline u64 object_export_address(struct object *object, const char *name)
{
	struct object_symbol symbol;

	return object_find_export(object, name, &symbol) ? symbol.address : 0;
}

/* A symbol in .dynsym, .symtab, .gnu_debugdata or the separate debug file. */
bool object_find_symbol(struct object *object, const char *name, struct object_symbol *out);
/* Calls `visit` for each of those until it returns non-zero, and returns that. */
int object_each_symbol(struct object *object,
		       int (*visit)(void *arg, const struct object_symbol *symbol), void *arg);
/* Frees what those two have read of all symbols, and with it the names that a visitor was given. */
void object_end_search(struct object *object);

/* As object_each_symbol(), for those that .dynsym defines, in all their versions. */
int object_each_export(struct object *object,
		       int (*visit)(void *arg, const struct object_symbol *symbol), void *arg);
/* The same for the functions in a Go program's own table, which stripping leaves in. */
int object_each_go_function(struct object *object,
			    int (*visit)(void *arg, const struct object_symbol *symbol), void *arg);
/* Whether the file holds Go's runtime. */
bool object_is_go(struct object *object);

enum call_convention {
	CALLS_AS_C,
	CALLS_AS_GO,	    /* Go's ABIInternal, in registers */
	CALLS_ON_STACK,	    /* Go's ABI0: most of its assembly, and all before Go 1.17 */
	CALLS_AS_GO_EITHER, /* one of those two, but the file does not say which */
};

/* How the function at an address takes its arguments. `name` is that of its symbol, or "". */
enum call_convention object_call_convention(struct object *object, u64 address, const char *name);

/* Calls `visit` with the string of each dynamic entry with this tag, such as DT_NEEDED. */
void object_each_dynamic_string(struct object *object, s64 tag,
				void (*visit)(void *arg, const char *text), void *arg);

/* The bounds of the FDE that covers an address: a function, or a part of one, even if stripped. */
bool object_function_bounds(struct object *object, u64 address, u64 *start, u64 *end);

/* libelf's handle, for sections, notes and relocations. */
struct Elf *object_elf(struct object *object);

/*
 * Adds the demangled names, files and lines at `address`, inlined functions first, and sets the
 * list's code bounds. It always adds one at least: "libfoo.so+0x1a2b" where there is no symbol.
 */
void object_symbolize(struct object *object, u64 address, struct symbol_list *out);
/* The same with lines only if they have been read. */
void object_symbolize_loaded(struct object *object, u64 address, struct symbol_list *out);
/* Adds "libfoo.so+0x1a2b" for the address itself, and reads nothing. */
void object_symbolize_offset(const struct object *object, u64 address, struct symbol_list *out);

/* Builds the table of frame layouts, one block that the caller frees. */
int object_build_cfi(struct object *object, struct cfi_table **out);
/* The same from a bare .eh_frame that lies at `address`, as in a jitdump. */
int cfi_build_eh_frame(const void *eh_frame, size_t size, u64 address, struct cfi_table **out);
/* That warns of a damaged file, unless the object was silenced. */
void object_silence(struct object *object);
bool object_has_warned(const struct object *object);
