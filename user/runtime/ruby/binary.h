/* What an interpreter's file tells: its release, and where its loop and its variables are. */
#pragma once

#include "runtime/ruby/check.h"
#include "runtime/ruby/machine.h"
#include "target/process.h"

#define RUBY_BUILTIN_COUNT 4

/* The addresses are the file's own. */
struct ruby_binary {
	char version[32];
	const struct ruby_release *release;
	struct code_range text, exec, loop; /* vm_exec and vm_exec_core */
	u64 vm;				    /* ruby_current_vm_ptr */
	ruby_addresses symbol_tables;	    /* each may be ruby_global_symbols.ids */
	struct ruby_collector collector;
	struct ruby_builtin builtins[RUBY_BUILTIN_COUNT];
};

/* On failure `*why` is a sentence for the user. */
int ruby_binary_create(struct object *object, struct ruby_binary **out, char **why);
void ruby_binary_destroy(struct ruby_binary *binary);
