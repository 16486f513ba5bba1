// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
#include "copy/ruby_names.h"

#define RUBY_VARIABLE_LIMIT 64
#define EMBEDDED_STRING_SIZE 280 /* as much as the host reads at once */
#define TEXT_LIMIT 1024
/* The index of the lines takes this much, and less than a byte for every five words of code. */
#define LINE_INDEX_LEAST 128
/* The id of an operator of one character is that character. */
#define KNOWN_ID '+'

ASSERT_SHORT_LOOP(RUBY_VARIABLE_LIMIT);
ASSERT_SHORT_LOOP(RUBY_SYMBOL_TABLE_LIMIT);

struct ruby_heap {
	struct walk *w;
	const struct ruby_release *at;
	u64 vm, symbols;
};

u64 ruby_copy_id(struct walk *w, u64 symbols, u64 id);

INLINE u64 ruby_uint(const struct ruby_heap *heap, u64 address, u64 size)
{
	return copy_uint(heap->w, address, size);
}

/* The first eight bytes tell the hidden variables from all others. */
INLINE bool ruby_id_is(const struct ruby_heap *heap, u64 id, const char *name)
{
	u64 start;

	__builtin_memcpy(&start, name, sizeof(start));
	return ruby_copy_id(heap->w, heap->symbols, id) == start;
}

#include "ruby_objects.h"

/* Gives the address of the text, or 0. */
INLINE u64 copy_string(const struct ruby_heap *heap, u64 string)
{
	struct walk *w = heap->w;
	const struct ruby_string *head = view(w, label);

	if (!copy_view(w, label, string) || (head->flags & RUBY_TYPE_MASK) != RUBY_TYPE_STRING)
		return 0;
	if (head->flags & RUBY_STRING_NOT_EMBEDDED) {
		copy_bytes(w, head->text, head->length < TEXT_LIMIT ? head->length : TEXT_LIMIT);
		return head->text;
	}
	copy_at_most(w, string, EMBEDDED_STRING_SIZE);
	return string + heap->at->string_embedded;
}

/* Gives the first eight bytes of the id's name. */
STEP u64 ruby_copy_id(struct walk *w, u64 symbols, u64 id)
{
	const struct ruby_data *data = w ? ruby_data_of(w) : NULL;
	struct ruby_heap heap = { .w = w, .symbols = symbols };

	if (!data)
		return 0;
	heap.at = &data->release;
	return walk_read_word(w, copy_string(&heap, ruby_id_string(&heap, id)));
}

/* The host makes the same search, over the pieces that this one sends. */
INLINE u64 find_symbols(struct walk *w, const struct ruby_data *data)
{
	u64 bias = walk_runtime_bias(w, OWNER_RUBY), known = *walk_memo(w, data->vm);

	if (known && !copy_is_first(w, known, KNOWN_ID))
		return known;
	for (u64 i = 0; i < RUBY_SYMBOL_TABLE_LIMIT && data->symbol_tables[i]; i++) {
		if ((u16)ruby_copy_id(w, data->symbol_tables[i] + bias, KNOWN_ID) == KNOWN_ID)
			return *walk_memo(w, data->vm) = data->symbol_tables[i] + bias;
	}
	return 0;
}

STEP int ruby_copy_method(struct walk *w, u64 owner, u64 id)
{
	const struct ruby_data *data = w ? ruby_data_of(w) : NULL;
	struct ruby_heap heap = { .w = w };

	if (!data)
		return 0;
	heap.at = &data->release;
	heap.vm = data->vm + walk_runtime_bias(w, OWNER_RUBY);
	heap.symbols = find_symbols(w, data);
	if (id)
		ruby_copy_id(w, heap.symbols, id);
	if (owner)
		copy_string(&heap, ruby_class_path(&heap, ruby_attached_object(&heap, owner)));
	return 0;
}

INLINE void copy_lines(struct walk *w, const struct ruby_release *at, u64 body, u64 words)
{
	u64 count = (u32)walk_read_word(w, body + at->body_line_count);

	copy_bytes(w, walk_read_word(w, body + at->body_lines), count * at->line_size);
	if (count > 1)
		copy_at_most(w, walk_read_word(w, body + at->body_line_index),
			     LINE_INDEX_LEAST + words / 5);
}

STEP int ruby_copy_iseq(struct walk *w, u64 iseq)
{
	const struct ruby_data *data = w ? ruby_data_of(w) : NULL;
	struct ruby_heap heap = { .w = w };
	const struct ruby_body *body;
	u64 address;

	if (!data || !copy_view(w, iseq, iseq))
		return 0;
	heap.at = &data->release;
	body = view(w, body);
	address = view(w, iseq)->body;
	if (!env_read(w, address, view(w, body), sizeof(*body)))
		return 0;
	copy_bytes(w, address, heap.at->body_local + sizeof(u64));
	copy_lines(w, heap.at, address, body->size);
	copy_string(&heap, body->label);
	copy_string(&heap, ruby_path_string(&heap, body->path));
	if (body->base_label == body->label)
		return 0;
	/* A block is named after the method that it is in. */
	copy_string(&heap, body->base_label);
	if (copy_view(w, iseq, walk_read_word(w, address + heap.at->body_local)))
		copy_bytes(w, view(w, iseq)->body, sizeof(body->type));
	return 0;
}

STEP int ruby_copy_names(struct walk *w)
{
	u64 iseq, entry;

	if (!w)
		return 0;
	iseq = w->to_name.address;
	entry = RUBY_DATA_ENTRY(w->to_name.data);
	if (iseq)
		ruby_copy_iseq(w, iseq);
	if (!entry || !copy_view(w, entry, entry) ||
	    !copy_view(w, definition, view(w, entry)->definition))
		return ruby_copy_method(w, 0, 0);
	return ruby_copy_method(w, view(w, entry)->owner, iseq ? 0 : view(w, definition)->id);
}
