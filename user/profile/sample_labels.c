#include "profile/sample_labels.h"

#include <stdio.h>

#include "base/cursor.h"

#define STORE_BLOCK_SIZE (16 << 10)

static const struct {
	const char *key;
	bool is_number; /* little-endian with no leading zeros, shown in decimal */
} kinds[] = {
	[SAMPLE_LABEL_VIRTUAL_THREAD] = { "virtual_thread", true },
	[SAMPLE_LABEL_TRACE_ID] = { "trace_id", false },
	[SAMPLE_LABEL_SPAN_ID] = { "span_id", false },
	[SAMPLE_LABEL_GIL] = { "gil", false },
	[SAMPLE_LABEL_BYTES] = { "bytes", true },
};

static const char *const gil_words[] = {
	[GIL_HELD] = "held",
	[GIL_WAITING] = "waiting",
	[GIL_RELEASED] = "released",
};

struct entry {
	const char *key;
	const u8 *value;
	size_t size;
	u8 kind;
};

static struct cursor entries_of(const u8 *packed)
{
	return packed ? cursor_over(packed + 1, packed[0]) : cursor_over("", 0);
}

/* Sets the key, and leaves only the value in `value`. False if the entry cannot be shown. */
static bool find_key(struct entry *entry)
{
	const u8 *end_of_key;

	if (entry->kind != SAMPLE_LABEL_TEXT) {
		if (entry->kind >= ARRAY_SIZE(kinds))
			return false;
		entry->key = kinds[entry->kind].key;
		if (entry->kind == SAMPLE_LABEL_GIL)
			return entry->size == 1 && *entry->value < ARRAY_SIZE(gil_words) &&
			       gil_words[*entry->value];
		return !kinds[entry->kind].is_number || entry->size <= sizeof(u64);
	}
	end_of_key = memchr(entry->value, 0, entry->size);
	if (!end_of_key)
		return false;
	entry->key = (const char *)entry->value;
	entry->size -= end_of_key + 1 - entry->value;
	entry->value = end_of_key + 1;
	return true;
}

static bool next_entry(struct cursor *entries, struct entry *entry)
{
	while (cursor_left(entries)) {
		entry->kind = cursor_u8(entries);
		entry->size = cursor_u8(entries);
		entry->value = cursor_bytes(entries, entry->size);
		if (entries->failed)
			return false;
		if (find_key(entry))
			return true;
	}
	return false;
}

/* Appends an entry, and returns where its value goes, or NULL if there is no room. */
static u8 *add_entry(struct sample_labels *labels, enum sample_label_kind kind, size_t size)
{
	struct cursor entries = entries_of(labels->packed);
	size_t used = 1 + labels->packed[0], count = 0;

	for (struct entry entry; next_entry(&entries, &entry);)
		count++;
	if (count == SAMPLE_LABEL_LIMIT || size > SAMPLE_LABELS_SIZE ||
	    used + LABEL_ENTRY_HEAD + size > SAMPLE_LABELS_SIZE)
		return NULL;
	labels->packed[0] += LABEL_ENTRY_HEAD + size;
	labels->packed[used] = kind;
	labels->packed[used + 1] = size;
	return &labels->packed[used + LABEL_ENTRY_HEAD];
}

bool sample_labels_add_bytes(struct sample_labels *labels, enum sample_label_kind kind,
			     const void *bytes, size_t size)
{
	u8 *value = add_entry(labels, kind, size);

	if (value)
		memcpy(value, bytes, size);
	return value;
}

bool sample_labels_add_number(struct sample_labels *labels, enum sample_label_kind kind, u64 number)
{
	u8 bytes[sizeof(number)];
	size_t size = 0;

	for (; number; number >>= 8)
		bytes[size++] = number;
	return sample_labels_add_bytes(labels, kind, bytes, size);
}

bool sample_labels_add_text(struct sample_labels *labels, const char *key, const char *value)
{
	size_t key_size = strlen(key) + 1, length = strlen(value);
	u8 *place = add_entry(labels, SAMPLE_LABEL_TEXT, key_size + length);

	if (place) /* NOLINTNEXTLINE(bugprone-not-null-terminated-result): its size is stored */
		memcpy(mempcpy(place, key, key_size), value, length);
	return place;
}

void sample_labels_add_some(struct sample_labels *labels, const u8 *packed,
			    bool (*wants)(const char *key))
{
	struct cursor entries = entries_of(packed);

	for (struct entry entry; next_entry(&entries, &entry);) {
		const u8 *start = entry.kind == SAMPLE_LABEL_TEXT ? (u8 *)entry.key : entry.value;

		if (wants(entry.key))
			sample_labels_add_bytes(labels, entry.kind, start,
						entry.value + entry.size - start);
	}
}

int sample_labels_compare(const u8 *a, const u8 *b)
{
	size_t size = sample_labels_size(a);

	return COMPARE(size, sample_labels_size(b)) ?: size ? memcmp(a, b, size) : 0;
}

bool sample_labels_have(const u8 *packed, const char *key)
{
	struct cursor entries = entries_of(packed);

	for (struct entry entry; next_entry(&entries, &entry);) {
		if (strcmp(entry.key, key) == 0)
			return true;
	}
	return false;
}

static u64 number_of(const struct entry *entry)
{
	u64 number = 0;

	for (size_t i = entry->size; i--;)
		number = number << 8 | entry->value[i];
	return number;
}

u64 sample_labels_number(const u8 *packed, enum sample_label_kind kind)
{
	struct cursor entries = entries_of(packed);

	for (struct entry entry; next_entry(&entries, &entry);) {
		if (entry.kind == kind)
			return number_of(&entry);
	}
	return 0;
}

/* Writes the value and a NUL, and returns their end. */
static char *format_value(const struct entry *entry, char *text)
{
	static const char digits[] = "0123456789abcdef";

	if (entry->kind == SAMPLE_LABEL_TEXT) {
		text = mempcpy(text, entry->value, entry->size);
	} else if (entry->kind == SAMPLE_LABEL_GIL) {
		text = stpcpy(text, gil_words[*entry->value]);
	} else if (kinds[entry->kind].is_number) {
		text += sprintf(text, "%llu", number_of(entry));
	} else {
		for (size_t i = 0; i < entry->size; i++) {
			*text++ = digits[entry->value[i] >> 4];
			*text++ = digits[entry->value[i] & 15];
		}
	}
	*text = '\0';
	return text + 1;
}

size_t sample_labels_unpack(const u8 *packed, struct sample_label_text *text, struct label *out)
{
	struct cursor entries = entries_of(packed);
	char *next = text->values;
	size_t count = 0;

	for (struct entry entry; count < SAMPLE_LABEL_LIMIT && next_entry(&entries, &entry);) {
		out[count++] = (struct label){ entry.key, next };
		next = format_value(&entry, next);
	}
	return count;
}

void label_store_deinit(struct label_store *store)
{
	vec_for_each(block, &store->blocks)
		free(*block);
	vec_free(&store->blocks);
	store->room = 0;
}

const u8 *label_store_add(struct label_store *store, const u8 *packed)
{
	size_t size = sample_labels_size(packed);
	u8 *copy;

	if (!size)
		return NULL;
	if (size > store->room) {
		vec_push(&store->blocks, xreallocarray(NULL, STORE_BLOCK_SIZE, 1));
		store->room = STORE_BLOCK_SIZE;
	}
	copy = store->blocks.items[store->blocks.count - 1] + STORE_BLOCK_SIZE - store->room;
	store->room -= size;
	return memcpy(copy, packed, size);
}

size_t label_store_memory(const struct label_store *store)
{
	return store->blocks.count * STORE_BLOCK_SIZE;
}
