#include "runtime/hotspot/scopes.h"

#include <stdint.h>

#include "arch/instruction.h"

#define MAX_PATHS 64
#define MAX_INSTRUCTIONS 2048

struct pc_desc {
	s64 offset;
	u32 scope; /* 0 for none */
};

static struct pc_desc desc_at(const struct debug_info *info, u64 index)
{
	u64 start = index * info->vm->pc_desc.size;
	struct cursor c = info->pcs;
	struct pc_desc desc;

	cursor_seek(&c, start + info->vm->pc_desc.offset_at);
	desc.offset = (s32)cursor_u32(&c);
	cursor_seek(&c, start + info->vm->pc_desc.scope_at);
	desc.scope = cursor_u32(&c);
	return c.failed ? (struct pc_desc){ .offset = INT64_MAX } : desc;
}

/* The index of the first PcDesc at or after `offset`. */
static u64 index_from(const struct debug_info *info, s64 offset)
{
	u64 low = 0, high = info->pcs.size / (info->vm->pc_desc.size ?: 1);

	while (low < high) {
		u64 middle = (low + high) / 2;

		if (desc_at(info, middle).offset < offset)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

u32 scopes_count_places(const struct debug_info *info)
{
	u32 count = 0;

	for (u64 i = 0; i < info->pcs.size / (info->vm->pc_desc.size ?: 1); i++)
		count += desc_at(info, i).scope != 0;
	return count;
}

static void read_chain(const struct debug_info *info, u32 scope, struct scopes *out)
{
	struct cursor stream = info->scopes;
	u32 first = MAX_SCOPES;

	while (scope && first) {
		cursor_seek(&stream, scope);
		scope = vm_stream_number(info->vm, &stream);
		out->at[--first].method = vm_stream_number(info->vm, &stream);
		out->at[first].bci = (s32)(vm_stream_number(info->vm, &stream) - 1);
	}
	out->count = scope || stream.failed ? 0 : MAX_SCOPES - first;
	memmove(out->at, out->at + first, out->count * sizeof(*out->at));
}

void scopes_ending_at(const struct debug_info *info, u32 offset, struct scopes *out)
{
	read_chain(info, desc_at(info, index_from(info, offset)).scope, out);
}

struct search {
	const struct debug_info *info;
	struct scopes *common;
	bool returns;
	u32 budget;
	u32 paths[MAX_PATHS], path_count;
};

/* Two chains share a method if all of its callers are at the same calls. */
static void narrow(struct scopes *common, const struct scopes *other)
{
	u32 count = 1;

	if (!common->count) {
		*common = *other;
		return;
	}
	while (count < MIN(common->count, other->count) &&
	       common->at[count - 1].bci == other->at[count - 1].bci &&
	       common->at[count].method == other->at[count].method)
		count++;
	common->count = count;
}

static void add_path(struct search *search, s64 offset)
{
	for (u32 i = 0; i < search->path_count; i++) {
		if (search->paths[i] == offset)
			return;
	}
	if (search->path_count < MAX_PATHS && offset >= 0 && (u64)offset < search->info->text.size)
		search->paths[search->path_count++] = offset;
}

/* Runs to the first PcDesc on a straight path, and queues the path's branches. */
static void follow(struct search *search, s64 at)
{
	const struct cursor *text = &search->info->text;
	struct pc_desc desc = desc_at(search->info, index_from(search->info, at + 1));
	struct scopes found;

	for (; search->budget; search->budget--) {
		struct instruction in;

		instruction_decode_into(text->data + at, text->size - at, at, &in);
		at += in.size;
		search->returns |= in.operation == OP_RETURN;
		if (in.operation == OP_BRANCH || in.operation == OP_JUMP)
			add_path(search, (s64)in.target);
		if (!instruction_falls_through(&in))
			return;
		if (at >= desc.offset) {
			read_chain(search->info, desc.scope, &found);
			if (found.count)
				narrow(search->common, &found);
			return;
		}
	}
}

/* Further paths can only shorten the chain, and never take the outermost method away. */
static bool is_decided(const struct search *search)
{
	return search->common->count == 1 || (search->common->count && search->returns);
}

void scopes_ahead_of(const struct debug_info *info, u32 offset, struct scopes *out)
{
	struct search search = { .info = info, .common = out, .budget = MAX_INSTRUCTIONS };

	out->count = 0;
	add_path(&search, offset);
	for (u32 i = 0; i < search.path_count && !is_decided(&search); i++)
		follow(&search, search.paths[i]);
	/* Only the outermost method is sure of code that returns. Its last line is the best guess.
	 */
	if (!out->count) {
		read_chain(info, desc_at(info, index_from(info, offset + 1LL) - 1).scope, out);
		search.returns = true;
	}
	if (search.returns)
		out->count = MIN(out->count, 1);
}
