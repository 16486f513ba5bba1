/*
 * Code that was seen both before and after a sample is that of the sample. The first sighting comes
 * too late for that. It serves if the sampled frame still refers to the code, and if the code then
 * lives for longer than the sample had to wait: functions that come and go fail that test.
 */
#include "runtime/cpython/absent.h"

#include <errno.h>

#include "base/clock.h"

/* How long code must have stayed at its address; the second, where other code was seen before. */
#define LEAST_STAY (20 * MILLISECOND)
#define LEAST_STAY_OF_SUCCESSOR SECOND
#define STAY_PER_WAIT 2

/* What has been at an address at every look since some time. */
struct sighting {
	u64 since;
	u64 globals;
	u32 identity;
	bool is_successor;
	bool was_running; /* a sampled frame still referred to it */
};

static struct sighting *note_sighting(struct code_cache *sightings, u64 address, u32 identity)
{
	struct sighting *known = code_cache_find(sightings, address, 0);
	struct sighting new = { clock_now(), .identity = identity, .is_successor = known };

	if (!known)
		return code_cache_add(sightings, address, 0, xdup(&new, sizeof(new)), sizeof(new));
	if (known->identity != identity)
		*known = new;
	return known;
}

static void look_at_frame(const struct cpython_heap *heap, const struct frame *frame,
			  struct sighting *sighting)
{
	const struct cpython_offsets *at = &heap->layout->at;
	cpython_view view;

	if (frame->kind == CPYTHON_CODE_ONLY) {
		/* Its identity has already shown more than that. */
		sighting->was_running = true;
		sighting->globals = CPYTHON_DATA_OBJECT(frame->data);
	} else if (cpython_read_view(heap, CPYTHON_DATA_OBJECT(frame->data) | frame->identity,
				     heap->layout->frame_size, view) &&
		   CPYTHON_UNTAG(cpython_word(view, at->frame_code)) == frame->address) {
		sighting->was_running = true;
		sighting->globals = at->frame_globals ? cpython_word(view, at->frame_globals) : 0;
	}
}

static int judge(const struct sighting *sighting, u64 sampled_at)
{
	u64 stay = clock_now() - sighting->since;

	if (sighting->is_successor)
		return sighting->since < sampled_at && stay >= LEAST_STAY_OF_SUCCESSOR ? 0
										       : -ESTALE;
	if (sighting->since < sampled_at)
		return stay >= LEAST_STAY ? 0 : -EAGAIN;
	if (!sighting->was_running)
		return -ESTALE;
	return stay >= MAX(LEAST_STAY, STAY_PER_WAIT * (sighting->since - sampled_at)) ? 0
										       : -EAGAIN;
}

int cpython_complete_frame(struct code_cache *sightings, const struct cpython_heap *heap,
			   const struct frame_query *query, struct frame *out)
{
	const struct frame *frame = &query->frame;
	u32 identity = cpython_code_identity(heap, frame->address, true);
	struct sighting *sighting = note_sighting(sightings, frame->address, identity);
	int err;

	if (!identity || (frame->kind == CPYTHON_CODE_ONLY && !cpython_code_unchanged(heap, frame)))
		return -ESTALE;
	if (!sighting->was_running)
		look_at_frame(heap, frame, sighting);
	err = judge(sighting, query->time);
	if (err)
		return err;
	*out = *frame;
	out->kind = CPYTHON_CODE_AND_NAME;
	out->identity = identity;
	out->data = CPYTHON_DATA(sighting->globals, CPYTHON_DATA_INSTRUCTION(frame->data));
	return 0;
}
