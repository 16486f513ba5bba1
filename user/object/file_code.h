/*
 * A file's code as the search for probe points reads it: in parts, with its frame rules and with
 * the pointers that the dynamic linker fills in. Everything is read when first asked for.
 */
#pragma once

#include "arch/instruction.h"
#include "base/hashmap.h"
#include "object/elf_file.h"
#include "object/object.h"

/* A function, or a piece of one that the compiler has moved away, such as its cold part. */
struct code_part {
	u64 start, end;
	bool is_guessed; /* neither an FDE nor a symbol gives those bounds */
	u8 *bytes;
	bool *starts; /* for code_part_has_boundary() */
};

enum pointer_kind {
	POINTER_ADDRESS,  /* to `address` in this file */
	POINTER_RESOLVED, /* to what the resolver of an indirect function at `address` returns */
	POINTER_IMPORT,	  /* to `name`, in whichever file defines it */
};

/* What a word of data holds once the file is loaded. */
struct code_pointer {
	u64 place;
	enum pointer_kind kind;
	u64 address;
	char *name;
};

typedef VEC(struct code_pointer) code_pointer_list;

/* Set `object`, which is borrowed, and leave the rest zero. */
struct file_code {
	struct object *object;
	struct hashmap parts; /* by their start */
	struct cfi_table *rules;
	code_pointer_list relocated; /* sorted */
	bool tried_rules, tried_relocated;
};

void file_code_deinit(struct file_code *code);

/* The part that holds an address, which lasts as long as `code`; or NULL. */
struct code_part *file_code_part(struct file_code *code, u64 address);
/* Copies up to `size` bytes of code, and returns how many. That is 0 for an address in data. */
size_t file_code_read(const struct file_code *code, u64 address, u8 *out, size_t size);
/* The name of the function at an address, which the caller frees; or NULL. */
char *file_code_name(struct file_code *code, u64 address);
/* The frame rule at an address. Its kind is CFI_NONE if there is none. */
const struct cfi_rule *file_code_rule(struct file_code *code, u64 address);

/* All words that have a relocation. */
const code_pointer_list *file_code_relocated(struct file_code *code);
/* What the word at `place` holds at first. Its name is borrowed. */
struct code_pointer file_code_pointer(struct file_code *code, u64 place);
/* Whether that word is a slot of the GOT, which the program itself never changes. */
bool file_code_is_slot(const struct file_code *code, u64 place);
/* The GOT slot that the code at an address does nothing but jump through, or 0. */
u64 file_code_stub_slot(const struct file_code *code, u64 address);
/* The start of the entry of a PLT whose jump is at an address, or 0. */
u64 file_code_stub_start(const struct file_code *code, u64 jump);

static inline bool code_part_holds(const struct code_part *part, u64 address)
{
	return address >= part->start && address < part->end;
}

static inline const u8 *code_part_at(const struct code_part *part, u64 address)
{
	return part->bytes + (address - part->start);
}

struct instruction code_part_decode(const struct code_part *part, u64 address);
/*
 * Whether an instruction starts at an address when the part is read from top to bottom. That alone
 * proves nothing, since a part may hold data.
 */
bool code_part_has_boundary(struct code_part *part, u64 address);
