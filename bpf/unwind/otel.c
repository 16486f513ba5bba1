// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/* Reads the labels of a thread from its OpenTelemetry context. */
#include "otel.h"

#include "unwind/labels.h"
#include "unwind/thread_local.h"

#define ATTRIBUTE_LIMIT 64 /* a record with more gives none, since a later one may replace any */

/* It lies in the walk's scratch. */
struct reading {
	u64 next, end; /* the attributes that are left */
	u64 count;
	u8 keys_seen[OTEL_KEY_LIMIT / 8];
	struct otel_record record;
	struct otel_attribute attributes[ATTRIBUTE_LIMIT];
};

_Static_assert(sizeof(struct reading) <= FIELD_SIZE(struct walk, scratch), "it must fit");

INLINE struct reading *reading_of(struct walk *w)
{
	return (struct reading *)w->scratch;
}

INLINE struct otel_attribute *attribute_at(struct reading *reading, u64 index)
{
	OPAQUE(index);
	return &reading->attributes[index % ATTRIBUTE_LIMIT];
}

/* The list ends before an attribute that is not whole. */
ENV_LOOP_BODY(otel_list_attribute, w, index)
{
	struct reading *reading = reading_of(w);
	struct otel_attribute *attribute = attribute_at(reading, reading->count);

	if (!env_read(w, reading->next, attribute, sizeof(*attribute)) ||
	    reading->next + sizeof(*attribute) + attribute->size > reading->end) {
		reading->end = reading->next;
		return 1;
	}
	reading->next += sizeof(*attribute) + attribute->size;
	reading->count++;
	return reading->next == reading->end;
}

/* Takes the last attribute off the list, since of those with one key the last counts. */
ENV_LOOP_BODY(otel_add_attribute, w, index)
{
	const struct otel_data *data = walk_runtime_data(w, OWNER_OTEL, struct otel_data);
	struct reading *reading = reading_of(w);
	struct otel_attribute attribute;
	u8 *text = labels_next_value(w);
	u64 key_start, key_size, value;

	if (!data || !reading->count)
		return 1;
	attribute = *attribute_at(reading, --reading->count);
	value = reading->end - attribute.size;
	reading->end = value - sizeof(attribute);
	if (reading->keys_seen[attribute.key / 8] >> attribute.key % 8 & 1)
		return 0;
	reading->keys_seen[attribute.key / 8] |= 1 << attribute.key % 8;
	key_size = data->key_sizes[attribute.key];
	key_start = data->key_starts[attribute.key];
	OPAQUE(key_start);
	if (!key_size || key_start >= OTEL_KEY_TEXT_SIZE)
		return 0;
	__builtin_memcpy(text, &data->key_text[key_start], LABEL_KEY_LIMIT);
	labels_finish_text(w, key_size, value, attribute.size);
	return 0;
}

INLINE void add_id(struct walk *w, enum sample_label_kind kind, const u8 *id, u64 size)
{
	__builtin_memcpy(labels_next_value(w), id, size);
	labels_commit(w, kind, size);
}

INLINE u64 find_record(struct walk *w)
{
	const struct otel_data *data = walk_runtime_data(w, OWNER_OTEL, struct otel_data);
	u64 variable;

	if (!data)
		return 0;
	variable = thread_local_address(w, data->variable.slot, data->variable.addend,
					data->variable.access, data->variable.flags);
	return variable ? walk_read_word(w, variable) : 0;
}

STEP int otel_read_labels(struct walk *w)
{
	const struct otel_record *record;
	struct reading *reading;
	const u64 *ids;
	u64 address;

	if (!w)
		return 0;
	reading = reading_of(w);
	record = &reading->record;
	ids = (const u64 *)record;
	address = find_record(w);
	if (!address || !env_read(w, address, &reading->record, sizeof(*record)) ||
	    record->valid != 1)
		return 0;
	if ((ids[0] | ids[1]) && ids[2]) {
		add_id(w, SAMPLE_LABEL_TRACE_ID, record->trace_id, sizeof(record->trace_id));
		add_id(w, SAMPLE_LABEL_SPAN_ID, record->span_id, sizeof(record->span_id));
	}
	if (!record->attributes_size)
		return 0;
	reading->next = address + sizeof(*record);
	reading->end = reading->next + record->attributes_size;
	reading->count = 0;
	__builtin_memset(reading->keys_seen, 0, sizeof(reading->keys_seen));
	env_loop(w, ATTRIBUTE_LIMIT, otel_list_attribute);
	if (reading->next == reading->end)
		env_loop(w, ATTRIBUTE_LIMIT, otel_add_attribute);
	return 0;
}
