/* Recognises the native allocators in a file, and finds the functions that programs call. */
#pragma once

#include "allocator_place.h"
#include "kernel/probe_files.h"

struct allocator_function {
	u64 address;
	struct allocator_signature signature;
	bool is_operator; /* of C++ */
	bool forwards;	  /* it leaves each call to another of them, and so needs no hook */
};

/* What jemalloc's malloc and free call when the thread's cache does not do. */
struct slow_path {
	u64 address;
	bool frees;
};

struct allocator_functions {
	struct probe_file *file;
	VEC(struct allocator_function) list; /* sorted, with one for each address */
	/* Functions of the allocator that only a table of virtual functions leads to. */
	VEC(u64) page_sources;
	VEC(struct slow_path) slow_paths;
	const char *name;    /* of the allocator, or NULL if it is none that is known */
	bool is_own_library; /* the file is that allocator and nothing else */
	bool is_only_go;     /* a Go program without a C library */
	const char *unfound; /* an allocator in the file whose functions lack symbols */
};

/* The list stays empty for a file without an allocator. `file` is borrowed. */
void allocator_functions_init(struct allocator_functions *functions, struct probe_file *file);
void allocator_functions_deinit(struct allocator_functions *functions);

/* The function that starts at an address, or NULL. */
struct allocator_function *allocator_function_at(const struct allocator_functions *functions,
						 u64 address);
/* What a function with this name does in any allocator. False if it is none of theirs. */
bool allocator_signature_of_import(const char *name, struct allocator_signature *out);

static inline bool signature_allocates(struct allocator_signature signature)
{
	return signature.size != PLACE_NOTHING;
}

static inline bool signature_maps(struct allocator_signature signature)
{
	return signature.action >= ACTION_MAP;
}
