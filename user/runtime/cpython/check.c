/*
 * Tries the offsets on a live process, since a patch release or a vendor may have moved one: from
 * _PyRuntime they must lead to a thread's running frames, and from those to code with a name.
 */
#include "runtime/cpython/heap.h"
#include "runtime/cpython/machine.h"

/* The process runs on meanwhile, so a try may fail by chance. */
#define TRIES 16
#define THREAD_LIMIT 256
#define SHIM_LIMIT 4
#define BYTECODE_SIZE_LIMIT (16 << 20)

struct check {
	const struct cpython_heap *heap;
	const char *misfit;
	bool saw_code;
	bool outer; /* looks past the running frame, which may be half linked */
};

static bool expect(struct check *check, bool fits, const char *what)
{
	if (!fits && !check->misfit)
		check->misfit = what;
	return fits;
}

static bool instruction_fits(const struct cpython_layout *layout, const u64 *frame, u64 code)
{
	const struct cpython_offsets *at = &layout->at;
	u64 offset = cpython_word(frame, at->frame_instruction) - (code + at->code_bytecode);

	if (layout->linkage == CPYTHON_ONE_EACH)
		offset = (s32)cpython_part(frame, at->frame_instruction);
	/* A frame that has not begun is one word before its code; a copy may be anywhere. */
	return offset + 2 < BYTECODE_SIZE_LIMIT ||
	       (at->frame_copy && cpython_part(frame, at->frame_copy));
}

static void check_code(struct check *check, const u64 *frame)
{
	const struct cpython_layout *layout = check->heap->layout;
	u64 address = CPYTHON_UNTAG(cpython_word(frame, layout->at.frame_code));
	AUTO(cpython_code) struct cpython_code *code = cpython_code_create(check->heap, address);

	check->saw_code = true;
	expect(check, code, "a frame's code");
	expect(check, code && code->file && code->lines, "a code object");
	expect(check, instruction_fits(layout, frame, address), "a frame's instruction");
}

/* Checks the first frame that runs code. */
static void check_frames(struct check *check, u64 frame)
{
	const struct cpython_layout *layout = check->heap->layout;

	for (int i = 0; frame && i < SHIM_LIMIT && !check->saw_code; i++) {
		cpython_view view;
		u8 entry;

		if (!expect(check, cpython_read_view(check->heap, frame, layout->frame_size, view),
			    "a thread's frames"))
			return;
		entry = cpython_part(view, layout->at.frame_entry);
		if (!cpython_has_shim_frames(layout->linkage) || entry < layout->at.entry_owner)
			check_code(check, view);
		else
			expect(check, entry <= layout->at.entry_owner + 1, "a frame's owner");
		frame = cpython_word(view, layout->at.frame_previous);
	}
}

static u64 first_frame(struct check *check, u64 top)
{
	const struct cpython_offsets *at = &check->heap->layout->at;
	struct reader *reader = check->heap->reader;
	u64 frame = top, outer;

	if (top && at->cframe_previous) {
		expect(check, !reader_read(reader, top + at->cframe_top, &frame, sizeof(frame)),
		       "a thread's frames");
		outer = reader_u64(reader,
				   reader_u64(reader, top + at->cframe_previous) + at->cframe_top);
	} else {
		outer = reader_u64(reader, top + at->frame_previous);
	}
	/* The outermost frame may be a shim, and would prove nothing. */
	return check->outer && reader_u64(reader, outer + at->frame_previous) ? outer : frame;
}

/* Returns the next thread state. */
static u64 check_thread(struct check *check, u64 interpreter, u64 thread)
{
	const struct cpython_layout *layout = check->heap->layout;
	struct reader *reader = check->heap->reader;
	cpython_view view;
	u64 id;

	if (!expect(check,
		    cpython_read_view(check->heap, thread, layout->thread_size, view) &&
			    cpython_word(view, layout->at.thread_interpreter) == interpreter,
		    "the list of threads"))
		return 0;
	check_frames(check, first_frame(check, cpython_word(view, layout->at.thread_top)));
	id = cpython_word(view, layout->at.thread_id);
	expect(check, !check->saw_code || cpython_is_thread_id(reader, id), "a thread's id");
	return cpython_word(view, layout->at.thread_next);
}

static void try_once(struct check *check)
{
	const struct cpython_layout *layout = check->heap->layout;
	struct reader *reader = check->heap->reader;
	u64 interpreter = reader_u64(reader, layout->runtime + layout->at.runtime_interpreters);
	int budget = THREAD_LIMIT;

	while (interpreter && budget-- > 0 && !check->saw_code) {
		u64 thread = reader_u64(reader, interpreter + layout->at.interpreter_threads);
		u64 next = reader_u64(reader, interpreter + layout->at.interpreter_next);

		/* The last is the main interpreter, which has a thread as long as it lives. */
		expect(check, thread || next, "the list of interpreters");
		while (thread && budget-- > 0 && !check->saw_code)
			thread = check_thread(check, interpreter, thread);
		interpreter = next;
	}
}

enum cpython_trust cpython_check_layout(const struct cpython_heap *heap, const char **what)
{
	struct check check;

	for (int i = 0; i < TRIES; i++) {
		check = (struct check){ .heap = heap, .outer = i % 2 };
		try_once(&check);
		if (!check.misfit)
			return check.saw_code ? CPYTHON_CONFIRMED : CPYTHON_UNCHECKED;
	}
	*what = check.misfit;
	return CPYTHON_REFUTED;
}
