/* What the file of a Go program tells of its runtime. It needs no symbols and no DWARF. */
#pragma once

#include "go.h"
#include "object/elf_file.h"
#include "object/object.h"
#include "runtime/go/machine.h"

/* All addresses are the file's own. What was not found is 0. */
struct go_program {
	char version[32]; /* "go1.26.3", or "" */

	/* runtime.allglen and runtime.allgptr, which Go itself reads without a lock */
	u64 goroutine_count, goroutine_array;
	struct go_variables reason_tables; /* one of these is runtime.waitReasonStrings */
	u32 saved_link;			   /* in runtime.g, where calls use a link register */

	VEC(struct address_range) runtime_code; /* the functions runtime.*, sorted */
	/* Before Go 1.20, only this function tells a wait for a mutex from other semaphores. */
	struct address_range mutex_wait;

	struct go_label_offsets labels; /* all but its `tls` */
	struct go_tls tls;
};

struct go_program *go_program_create(struct object *object);
void go_program_destroy(struct go_program *program);

bool go_program_has_labels(const struct go_program *program);
bool go_program_is_runtime_code(const struct go_program *program, u64 address);

/* 26 for "go1.26.3", or 0. */
u32 go_minor_version(const char *version);
struct go_function;
struct go_code go_code_of(struct object *object, const struct go_function *function);
