#include "runtime/otel/keys.h"

#include "base/clock.h"
#include "process_context.pb-c.h"

#define SIGNATURE "OTEL_CTX"
#define CONTEXT_VERSION 2
#define KEY_LIST "threadlocal.attribute_key_map"
#define PAYLOAD_LIMIT (64 << 10)
/*
 * The kernel tells of no mapping without code. So the list is read again, after a pause of one part
 * in this many of the time since the first search.
 */
#define SEARCH_PARTS 16
#define LONGEST_SEARCH_PAUSE (4 * SECOND)

struct context_header {
	char signature[8];
	u32 version;
	u32 payload_size;
	u64 published_at; /* 0 while the context is being changed */
	u64 payload;
};

struct search {
	const struct memory *memory;
	u64 found;
};

static bool read_header(const struct memory *memory, u64 address, struct context_header *out)
{
	return !memory_read(memory, address, out, sizeof(*out)) &&
	       !memcmp(out->signature, SIGNATURE, sizeof(out->signature)) &&
	       out->version == CONTEXT_VERSION;
}

static int look_at_mapping(void *arg, const struct proc_mapping *mapping)
{
	static const char *const names[] = { "/memfd:" SIGNATURE, "[anon:" SIGNATURE "]",
					     "[anon_shmem:" SIGNATURE "]" };
	struct search *search = arg;
	struct context_header header;

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		if (starts_with(mapping->path, names[i]) &&
		    read_header(search->memory, mapping->start, &header))
			search->found = mapping->start;
	}
	return search->found != 0;
}

static bool find_header(struct otel_keys *keys, const struct process *process,
			struct context_header *out)
{
	struct search search = { .memory = &process->memory };
	u64 now = clock_now();

	if (keys->header && read_header(search.memory, keys->header, out))
		return true;
	if (now < keys->next_search_at)
		return false;
	keys->first_search_at = keys->first_search_at ?: now;
	keys->next_search_at =
		now + MIN((now - keys->first_search_at) / SEARCH_PARTS, LONGEST_SEARCH_PAUSE);
	proc_each_mapping(process->pid, look_at_mapping, &search);
	keys->header = search.found;
	return keys->header && read_header(search.memory, keys->header, out);
}

/* Returns the number of keys that got their names. */
static u32 copy_names(const Otel__List *list, struct otel_data *data)
{
	size_t used = 0;
	u32 key;

	for (key = 0; key < MIN(list->n_items, OTEL_KEY_LIMIT); key++) {
		size_t size = strnlen(list->items[key]->text, LABEL_KEY_LIMIT);

		if (used + size > OTEL_KEY_TEXT_SIZE)
			break;
		data->key_starts[key] = used;
		data->key_sizes[key] = size;
		memcpy(&data->key_text[used], list->items[key]->text, size);
		used += size;
	}
	return key;
}

static u32 read_names(const u8 *payload, size_t size, struct otel_data *data)
{
	Otel__ProcessContext *context = otel__process_context__unpack(NULL, size, payload);
	u32 count = 0;

	memset(data->key_sizes, 0, sizeof(data->key_sizes));
	for (size_t i = 0; context && !count && i < context->n_attributes; i++) {
		const Otel__Attribute *attribute = context->attributes[i];

		if (!strcmp(attribute->key, KEY_LIST) && attribute->value && attribute->value->list)
			count = copy_names(attribute->value->list, data);
	}
	otel__process_context__free_unpacked(context, NULL);
	return count;
}

bool otel_keys_update(struct otel_keys *keys, const struct process *process, struct otel_data *data)
{
	const struct memory *memory = &process->memory;
	struct context_header before, header, after;
	AUTO_FREE u8 *payload = NULL;

	if (!find_header(keys, process, &before) || !before.published_at ||
	    before.published_at == keys->published_at)
		return false;
	/* Only what is read between two readings of one time stamp belongs together. */
	if (!read_header(memory, keys->header, &header))
		return false;
	payload = memory_copy(memory, header.payload, header.payload_size, PAYLOAD_LIMIT);
	if (!payload || !read_header(memory, keys->header, &after) ||
	    after.published_at != before.published_at)
		return false;
	keys->published_at = before.published_at;
	keys->count = read_names(payload, header.payload_size, data);
	return true;
}
