// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/*
 * The pieces of a JVM that may be gone when the host looks: a virtual thread's frozen frames, and
 * the methods and compiled code of classes that can be unloaded.
 *
 * The host trusts a name if the identity beside it fits. So what holds an identity is sent last,
 * and only if all else has been sent.
 */
#include "copy/copy.h"
#include "unwind/hotspot_step.h"

#define MAX_CHUNKS 16
#define METHOD_BYTES 128

ASSERT_SHORT_LOOP(MAX_CHUNKS);

STEP int hotspot_copy_frames(struct walk *w)
{
	const struct hotspot_tables *vm = w ? hotspot_tables_of(w) : NULL;
	const struct hotspot_continuation_fields *at;
	u64 chunk;

	if (!vm || !(w->at.entered >> OWNER_HOTSPOT & 1))
		return 0;
	at = &vm->continuations.fields;
	chunk = hotspot_cursor_of(w)->tail;
	for (u64 i = 0; i < MAX_CHUNKS && chunk; i++) {
		u64 words, parent;

		if (!env_read(w, chunk, w->scratch, HOTSPOT_CHUNK_HEADER_BYTES))
			break;
		words = (u32)hotspot_scratch(w, at->chunk_size);
		parent = hotspot_scratch(w, at->chunk_parent);
		copy_whole(w, chunk, HOTSPOT_CHUNK_HEADER_BYTES + words * sizeof(u64));
		chunk = hotspot_decode_reference(&vm->heap, parent);
	}
	return 0;
}

INLINE bool copy_symbol(struct walk *w, const struct hotspot_name_offsets *at, u64 symbol)
{
	return copy_bytes(w, symbol,
			  at->symbol_body + (u16)hotspot_word(w, symbol + at->symbol_length));
}

INLINE bool copy_pool_symbol(struct walk *w, const struct hotspot_name_offsets *at, u64 pool,
			     u16 index)
{
	u64 slot = pool + at->pool_size + index * sizeof(u64);

	/* Up to JDK 8 the lowest bit marks some entries. */
	return copy_symbol(w, at, hotspot_word(w, slot) & ~1ULL) &&
	       copy_bytes(w, slot, sizeof(u64));
}

/* Sends all that user/runtime/hotspot/methods.c reads of a method. False if it could not. */
STEP int hotspot_copy_method(struct walk *w, u64 method)
{
	const struct hotspot_tables *vm = w ? hotspot_tables_of(w) : NULL;
	const struct hotspot_name_offsets *at;
	u64 fixed, pool, class, file_at;

	if (!vm)
		return false;
	at = &vm->names;
	fixed = hotspot_word(w, method + vm->method.const_method);
	pool = hotspot_word(w, fixed + vm->method.pool);
	class = hotspot_word(w, pool + vm->method.pool_holder);
	file_at = at->pool_file ? pool + at->pool_file : class + at->class_file;
	/* A class need not name its source file. */
	copy_pool_symbol(w, at, pool, hotspot_word(w, file_at));
	return copy_pool_symbol(w, at, pool, hotspot_word(w, fixed + vm->method.code_size + 2)) &&
	       copy_symbol(w, at, hotspot_word(w, class + vm->method.class_name)) &&
	       copy_bytes(w, file_at, sizeof(u16)) && copy_bytes(w, class, HOTSPOT_CLASS_BYTES) &&
	       copy_bytes(w, pool, at->pool_size) &&
	       copy_bytes(w, fixed, (u32)hotspot_word(w, fixed + at->const_method_words) * 8ULL) &&
	       copy_at_most(w, method, METHOD_BYTES);
}

/* Sends a method if its class can be unloaded, and notes in the cursor how that went. */
INLINE void copy_unless_lasting(struct walk *w, const struct hotspot_tables *vm, u64 method)
{
	struct hotspot_cursor *cursor = hotspot_cursor_of(w);
	u64 pool = hotspot_word(w, hotspot_word(w, method + vm->method.const_method) +
					   vm->method.pool);

	if (hotspot_fingerprint_class(w, pool) && !w->value)
		return;
	cursor->may_be_unloaded = true;
	cursor->lacks_copy |= !hotspot_copy_method(w, method);
}

/* An nmethod lists its inlined methods among other metadata. Up to JDK 22, other data follows. */
ENV_LOOP_BODY(copy_inlined, w, index)
{
	const struct hotspot_tables *vm = hotspot_tables_of(w);
	struct hotspot_cursor *cursor = hotspot_cursor_of(w);
	u64 slot = cursor->metadata + index * sizeof(u64), entry;

	if (!vm || slot >= cursor->metadata_end)
		return 1;
	entry = hotspot_word(w, slot);
	if (entry & 7 || entry >> BEYOND_USER_SPACE)
		return 1;
	cursor->lacks_copy |= index == HOTSPOT_MAX_METADATA - 1;
	if (entry && hotspot_word(w, entry) == cursor->method_vtable)
		copy_unless_lasting(w, vm, entry);
	return 0;
}

INLINE u64 optional_field(struct walk *w, u64 blob, u16 offset)
{
	return offset ? hotspot_word(w, blob + offset) : 0;
}

INLINE bool copy_outside_data(struct walk *w, u64 blob, u16 address_at, u16 size_at)
{
	return copy_whole(w, optional_field(w, blob, address_at),
			  (u32)optional_field(w, blob, size_at));
}

/* The VM frees compiled code together with any class that is inlined in it, or that it tests for.
 */
INLINE void copy_nmethod(struct walk *w, const struct hotspot_tables *vm, u64 blob)
{
	const struct hotspot_name_offsets *at = &vm->names;
	struct hotspot_cursor *cursor = hotspot_cursor_of(w);
	u64 method = hotspot_word(w, blob + at->method), base;

	cursor->may_be_unloaded = cursor->is_unloading;
	cursor->lacks_copy = false;
	cursor->method_vtable = hotspot_word(w, method);
	base = optional_field(w, blob, at->mutable_data) ?: blob;
	cursor->metadata = base + (u32)hotspot_word(w, blob + at->metadata) +
			   (u16)optional_field(w, blob, at->metadata_more);
	cursor->metadata_end =
		base + (u32)hotspot_word(w, blob + (at->mutable_size ?: at->blob_size));
	copy_unless_lasting(w, vm, method);
	env_loop(w, HOTSPOT_MAX_METADATA, copy_inlined);
	if (!cursor->may_be_unloaded || cursor->lacks_copy ||
	    !copy_outside_data(w, blob, at->mutable_data, at->mutable_size) ||
	    !copy_outside_data(w, blob, at->immutable_data, at->immutable_size))
		return;
	/* The count of its maps of references, which comes first or second. */
	copy_bytes(w, hotspot_word(w, blob + at->reference_maps), 2 * sizeof(u64));
	if (copy_whole(w, blob + vm->blob.nmethod_size,
		       (u32)hotspot_word(w, blob + at->blob_size) - vm->blob.nmethod_size))
		copy_at_most(w, blob - vm->blob.block_size,
			     HOTSPOT_BLOCK_BYTES + vm->blob.nmethod_size);
}

STEP int hotspot_copy_names(struct walk *w)
{
	const struct hotspot_tables *vm = w ? hotspot_tables_of(w) : NULL;
	const struct frame *frame;

	if (!vm)
		return 0;
	frame = &w->to_name;
	if (frame->kind == HOTSPOT_INTERPRETED) {
		/* Only a class that can be unloaded has a fingerprint. */
		if (frame->data >> 32)
			hotspot_copy_method(w, frame->address);
	} else if (frame->kind != HOTSPOT_STUB && copy_is_first(w, frame->data, frame->identity)) {
		copy_nmethod(w, vm, frame->data);
	}
	return 0;
}
