#include "runtime/hotspot/layouts.h"

#include <errno.h>
#include <xxhash.h>

#include "runtime/hotspot/rules.h"

#define BUCKET_COUNT (1 << HOTSPOT_BUCKET_BITS)

static struct hotspot_bucket *bucket_at(const struct layouts *layouts, u32 index)
{
	return store_at(layouts->vm->process->store,
			layouts->vm->tables.buckets + index * sizeof(struct hotspot_bucket));
}

/* The blob's own entry, else a free one, else one to evict: that blob will be asked for again. */
static u64 *entry_for(const struct layouts *layouts, u64 blob)
{
	u64 *entries = bucket_at(layouts, hotspot_bucket_of(blob))->entries;

	for (int i = 0; i < HOTSPOT_BUCKET_SIZE; i++) {
		if (!entries[i] || entries[i] >> 32 == hotspot_blob_key(blob))
			return &entries[i];
	}
	return &entries[layouts->count % HOTSPOT_BUCKET_SIZE];
}

static const struct hotspot_layout *find(const struct layouts *layouts, u64 blob, u32 identity)
{
	u64 entry = *entry_for(layouts, blob);
	const struct hotspot_layout *layout;

	if (!entry || entry >> 32 != hotspot_blob_key(blob))
		return NULL;
	layout = store_at(layouts->vm->process->store, (table_ref)entry);
	return layout->identity == identity ? layout : NULL;
}

bool layouts_has(const struct layouts *layouts, const struct blob *blob)
{
	return find(layouts, blob->address, blob->identity);
}

bool layouts_refute_whole_frame(const struct layouts *layouts, const struct frame *frame)
{
	const struct hotspot_layout *layout = find(layouts, frame->data, frame->identity);
	const struct hotspot_row *rows, *row;

	if (!layout || !layout->row_count)
		return false;
	row = rows = (const struct hotspot_row *)(layout + 1);
	while (row + 1 < rows + layout->row_count &&
	       row[1].start >> HOTSPOT_ROW_SHIFT <= frame_instruction(frame) - frame->data)
		row++;
	/* C1 pushes the arguments of some stubs, such as that for a check of a subtype. */
	if (!(frame->flags & FRAME_EXACT))
		return row->start & HOTSPOT_ROW_CALL;
	return row->rule.how[HOTSPOT_RETURN_ADDRESS] != (HOTSPOT_AT | REG_SP) ||
	       row->rule.words[HOTSPOT_RETURN_ADDRESS] + 1LL != layout->frame_words;
}

static void publish(struct layouts *layouts, const struct blob *blob, enum hotspot_kind kind,
		    const row_list *rows)
{
	struct store *store = layouts->vm->process->store;
	size_t size = rows->count * sizeof(*rows->items);
	table_ref ref = store_alloc(store, sizeof(struct hotspot_layout) + size);
	u64 *entry = entry_for(layouts, blob->address);
	struct hotspot_layout *layout;

	if (!ref)
		return;
	layout = store_at(store, ref);
	*layout = (struct hotspot_layout){ blob->identity, rows->count, kind, blob->frame_words };
	if (size)
		memcpy(layout + 1, rows->items, size);
	store_free(store, (table_ref)*entry);
	__atomic_store_n(entry, (u64)hotspot_blob_key(blob->address) << 32 | ref, __ATOMIC_RELEASE);
	layouts->count++;
}

void layouts_update(struct layouts *layouts, const struct blob *blob)
{
	AUTO_FREE u8 *bytes = NULL;
	AUTO_VEC row_list rows = { 0 };
	enum hotspot_kind kind;

	if (blob->is_nmethod && layouts_has(layouts, blob))
		return;
	bytes = blob_bytes(layouts->vm, blob);
	if (!bytes)
		return;
	/* The VM allocates the blobs of its stubs first, and fills them later. */
	if (!blob->is_nmethod) {
		u64 *digest = &hashmap_put(&layouts->digests, blob->address)->value;
		u64 now = XXH3_64bits(bytes, blob->code_end);

		if (*digest == now && layouts_has(layouts, blob))
			return;
		*digest = now;
	}
	kind = rules_of_blob(layouts->vm, blob, bytes, &rows);
	if (blob_is_alive(layouts->vm, blob))
		publish(layouts, blob, kind, &rows);
}

int layouts_init(struct layouts *layouts, struct vm *vm)
{
	*layouts = (struct layouts){ .vm = vm };
	vm->tables.buckets =
		store_alloc(vm->process->store, BUCKET_COUNT * sizeof(struct hotspot_bucket));
	return vm->tables.buckets ? 0 : -ENOSPC;
}

void layouts_deinit(struct layouts *layouts)
{
	struct store *store = layouts->vm->process->store;

	for (u32 i = 0; layouts->vm->tables.buckets && i < BUCKET_COUNT; i++) {
		for (int j = 0; j < HOTSPOT_BUCKET_SIZE; j++)
			store_free(store, (table_ref)bucket_at(layouts, i)->entries[j]);
	}
	store_free(store, layouts->vm->tables.buckets);
	hashmap_deinit(&layouts->digests);
}
