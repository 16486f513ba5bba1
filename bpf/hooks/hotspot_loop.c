// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/*
 * A loop that allocates the same objects in each round falls into step with TLABs of one size: it
 * is always the same of its objects that does not fit. So this reads the full TLAB. If that holds
 * one round again and again, the sample's class is drawn from the round, and the host finds a stack
 * for it (user/engine/loop_sites.h).
 */
#include "hooks/hotspot_hook.h"

#define ROUND_LIMIT 128 /* objects; a longer round seldom falls into step */
/* A round is believed if so many objects, at random places, are those that it predicts. */
#define CHECK_COUNT 32
#define OBJECT_ALIGNMENT 8
#define NO_LENGTH (-1U)

/* Klass::layout_helper() in klass.hpp: an instance's size, or if negative an array's layout. */
#define LAYOUT_VARIES 1
#define LAYOUT_HEADER_SIZE(layout) ((u8)((layout) >> 16))
#define LAYOUT_ELEMENT_SHIFT(layout) ((layout)&3)

struct object {
	u64 class;
	u32 length; /* of an array, or NO_LENGTH */
	u32 offset, size;
};

struct scan {
	struct object_format format;
	u64 layout_offset;
	u64 start, used;
	u64 count, size; /* of the round so far */
	u64 rounds;	 /* that fit into `used` */
	u64 loop_hash;	 /* the same whichever object a round begins with */
	u64 drawn_offset;
	bool repeats;
	u64 header[3];
	struct object next, drawn;
	struct object round[ROUND_LIMIT];
};

_Static_assert(sizeof(struct scan) <= READ_BLOCK_SIZE, "it lies in the page that a slot sends");
_Static_assert(IS_POWER_OF_TWO(ROUND_LIMIT), "an index is bounded by a mask");

INLINE struct scan *scan_of(struct walk *w)
{
	return (struct scan *)slot_of(w)->page.bytes;
}

INLINE struct object *object_at(struct scan *scan, u64 index)
{
	OPAQUE(index);
	return &scan->round[index % ROUND_LIMIT];
}

/* Reads the header at an offset of the TLAB, and returns its class, or 0. */
INLINE u64 read_header(struct scan *scan, u64 offset)
{
	bpf_probe_read_user(scan->header, sizeof(scan->header), (void *)(scan->start + offset));
	return hotspot_decode_class(&scan->format, scan->header[0], scan->header[1]);
}

/* If that header is an array's. */
INLINE u32 header_length(const struct scan *scan)
{
	if (scan->format.header == HEADER_WHOLE)
		return scan->header[2];
	return scan->format.header == HEADER_COMPACT ? scan->header[1] : scan->header[1] >> 32;
}

INLINE bool header_is_of(const struct scan *scan, u64 class, const struct object *object)
{
	return class == object->class &&
	       (object->length == NO_LENGTH || object->length == header_length(scan));
}

ENV_LOOP_BODY(check_round, w, index)
{
	struct scan *scan = scan_of(w);
	const struct object *object = object_at(scan, bpf_get_prandom_u32() % scan->count);
	u64 round = 1 + bpf_get_prandom_u32() % (scan->rounds - 1);

	scan->repeats =
		header_is_of(scan, read_header(scan, round * scan->size + object->offset), object);
	return !scan->repeats;
}

/* Adds the TLAB's next object to the round, unless the round begins again there. */
ENV_LOOP_BODY(extend_round, w, index)
{
	struct scan *scan = scan_of(w);
	struct object *object = object_at(scan, index);
	u64 class = read_header(scan, scan->size), size;
	s32 layout = class ? read_user_word(class + scan->layout_offset) : 0;

	if (!layout || (layout > 0 && layout & LAYOUT_VARIES))
		return 1;
	*object = (struct object){ .class = class,
				   .length = layout < 0 ? header_length(scan) : NO_LENGTH,
				   .offset = scan->size };
	if (index && header_is_of(scan, class, &scan->round[0])) {
		scan->rounds = scan->used / scan->size;
		env_loop(w, CHECK_COUNT, check_round);
		if (scan->repeats)
			return 1;
	}
	size = layout > 0 ? (u64)layout
			  : LAYOUT_HEADER_SIZE(layout) +
				    ((u64)object->length << LAYOUT_ELEMENT_SHIFT(layout));
	size = (size + OBJECT_ALIGNMENT - 1) & -OBJECT_ALIGNMENT;
	object->size = size;
	scan->size += size;
	scan->count++;
	scan->loop_hash += shape_hash(class, size);
	return 2 * scan->size > scan->used;
}

/* Finds the object that would come after the TLAB's last, and the one that is drawn. */
ENV_LOOP_BODY(search_round, w, index)
{
	struct scan *scan = scan_of(w);
	const struct object *object = object_at(scan, index);

	if (object->offset == scan->used % scan->size)
		scan->next = *object;
	if (object->offset <= scan->drawn_offset)
		scan->drawn = *object;
	return index + 1 >= scan->count;
}

STEP u64 hotspot_draw_from_loop(struct slot *slot, u64 key, u64 start, u64 used, u64 turn)
{
	const struct hook *hook = hook_at(key);
	union hotspot_loop_sample sample = { 0 };
	struct scan *scan;
	u64 class;

	if (!slot || !hook)
		return 0;
	class = hook_argument(slot, 0);
	scan = scan_of(&slot->walk);
	read_object_format(slot, hook, &scan->format);
	scan->layout_offset = field_address(slot, hook, 0, HOTSPOT_FIELD_CLASS_LAYOUT);
	scan->start = start;
	scan->used = used;
	scan->count = scan->size = scan->loop_hash = scan->next.class = 0;
	scan->repeats = false;
	env_loop(&slot->walk, ROUND_LIMIT, extend_round);
	if (!scan->repeats)
		return 0;
	/* Multiples of the golden ratio spread more evenly than random numbers. */
	scan->drawn_offset = (turn * HASH_GOLDEN_RATIO >> 32) * scan->size >> 32;
	env_loop(&slot->walk, ROUND_LIMIT, search_round);
	if (scan->next.class != class || scan->next.size != slot->sample.size)
		return 0;
	if (scan->count == 1)
		return class;
	sample.loop = scan->loop_hash >> 40 | 1;
	sample.drawn_shape = shape_hash(scan->drawn.class, scan->drawn.size) >> 48;
	slot->sample.block = sample.block;
	slot->sample.size = scan->drawn.size;
	return scan->drawn.class;
}
