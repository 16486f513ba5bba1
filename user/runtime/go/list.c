#include "runtime/go/list.h"

#define COUNT_LIMIT (1 << 28)

/*
 * Releases add and remove members before a goroutine's status, but keep these around it:
 *
 *   stktopsp  param  atomicstatus  goid  schedlink  waitsince  waitreason
 *     -16      -8         0          8      16         24          32
 */
#define TOP_SP_BEFORE_STATUS 16
#define ID_AFTER_STATUS 8
#define REASON_AFTER_STATUS 32
#define LOWEST_STATUS_OFFSET 112
#define HIGHEST_STATUS_OFFSET 192

#define STATUS_SCAN_BIT 0x1000 /* the collector is looking at its stack */
#define TOP_SP_SLACK 64	       /* a stack's first frame is at most this far from its end */

/* This includes trackingSeq, which counts the times that the goroutine has left a thread. */
#define LEAST_RECORD_SIZE 256

#define GOROUTINES_TO_TRY 8
#define GOROUTINES_AFTER_START 4 /* the main one, and the first three of the runtime's own */

_Static_assert(HIGHEST_STATUS_OFFSET + REASON_AFTER_STATUS < LEAST_RECORD_SIZE,
	       "every member that is used is read");

static size_t record_size(const struct go_list *list)
{
	return MIN(MAX(list->program->labels.labels + sizeof(u64), LEAST_RECORD_SIZE),
		   GO_RECORD_LIMIT);
}

static u64 member(const struct goroutine *goroutine, u64 offset, size_t width)
{
	return uint_at(goroutine->record, sizeof(goroutine->record), offset, width);
}

static void decode(const struct go_list *list, u32 status_offset, struct goroutine *g)
{
	u64 top_sp = member(g, status_offset - TOP_SP_BEFORE_STATUS, 8);
	u32 labels = list->program->labels.labels, link = list->program->saved_link;

	g->id = member(g, status_offset + ID_AFTER_STATUS, 8);
	g->sp = member(g, GO_SAVED_SP, 8);
	g->pc = member(g, GO_SAVED_PC, 8);
	g->link = link ? member(g, link, 8) : 0;
	g->labels = labels ? member(g, labels, 8) : 0;
	g->status = member(g, status_offset, 4) & ~STATUS_SCAN_BIT;
	g->wait_reason = member(g, status_offset + REASON_AFTER_STATUS, 1);
	/* One that helps the collector calls itself waiting, and yet keeps its thread. */
	g->is_parked =
		!member(g, GO_THREAD, 8) && (g->status == GO_RUNNABLE || g->status == GO_WAITING ||
					     g->status == GO_PREEMPTED || g->status == GO_LEAKED);
	g->is_new = g->link || g->sp + ARCH_ENTRY_HEIGHT == top_sp;
	g->is_sound = g->id && member(g, GO_STACK_HIGH, 8) - top_sp <= TOP_SP_SLACK &&
		      member(g, GO_STACK_LOW, 8) < g->sp && g->sp <= top_sp;
}

static void find_array(struct go_list *list)
{
	list->array = memory_u64(list->memory, list->bias + list->program->goroutine_array);
	list->block_count = 0;
}

static bool read_block(struct go_list *list, size_t index)
{
	u64 start = index - index % GO_LIST_BLOCK, count = MIN(list->count - start, GO_LIST_BLOCK);

	list->block_start = start;
	list->block_count = 0;
	if (memory_read(list->memory, list->array + start * sizeof(u64), list->block,
			count * sizeof(u64)))
		return false;
	list->block_count = count;
	return true;
}

static bool read_record(struct go_list *list, size_t index, struct goroutine *out)
{
	if (index - list->block_start >= list->block_count && !read_block(list, index))
		return false;
	*out = (struct goroutine){ .address = list->block[index - list->block_start] };
	return !memory_read(list->memory, out->address, out->record, record_size(list)) &&
	       member(out, GO_SAVED_SELF, 8) == out->address;
}

bool go_list_read(struct go_list *list, size_t index, struct goroutine *out)
{
	if (index >= list->count)
		return false;
	if (!read_record(list, index, out)) {
		/* Go frees an array that the list has outgrown. */
		find_array(list);
		if (!read_record(list, index, out))
			return false;
	}
	decode(list, list->status_offset ?: LOWEST_STATUS_OFFSET, out);
	return true;
}

bool go_list_is_unchanged(const struct go_list *list, const struct goroutine *goroutine)
{
	u8 now[GO_RECORD_LIMIT];

	return !memory_read(list->memory, goroutine->address, now, record_size(list)) &&
	       !memcmp(now, goroutine->record, record_size(list));
}

/* The offset with which one of the first goroutines is sound and parked, or 0. */
static u32 find_status(struct go_list *list)
{
	struct goroutine goroutine;

	for (size_t i = 0; i < GOROUTINES_TO_TRY && go_list_read(list, i, &goroutine); i++) {
		for (u32 at = LOWEST_STATUS_OFFSET; at <= HIGHEST_STATUS_OFFSET; at += 8) {
			decode(list, at, &goroutine);
			if (goroutine.is_sound && goroutine.is_parked &&
			    go_list_is_unchanged(list, &goroutine))
				return at;
		}
	}
	return 0;
}

size_t go_list_count(struct go_list *list, const char **why)
{
	if (!list->program->goroutine_count) {
		*why = "the list of goroutines was not found, which takes Go 1.18 or later";
		return 0;
	}
	/* Go stores the array first, so any that is read after this is long enough. */
	list->count = MIN(memory_u64(list->memory, list->bias + list->program->goroutine_count),
			  COUNT_LIMIT);
	find_array(list);
	list->status_offset = list->status_offset ?: find_status(list);
	if (list->status_offset)
		return list->count;
	if (list->count >= GOROUTINES_AFTER_START && !memory_is_gone(list->memory))
		*why = "the goroutines of this Go release are not laid out as expected";
	return 0;
}
