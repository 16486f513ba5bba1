#include "kernel/uprobe_callers.h"

#include "kernel/uprobe_place.h"
#include "kernel/uprobe_returns.h"
#include "object/code_target.h"

#define CALLEE_LIMIT 1024
/* The kernel may turn a probed nop of this size into a call, which overwrites the return address.
 */
#define LONG_PADDING 5

#define BY_POINTER "it may be called through a pointer"
#define UNREADABLE_CALLER "one of its callers cannot be probed"
#define TOO_MANY "it has too many callers"

/* Code, or a GOT slot, that leads to the function with no call in between. */
struct callee {
	struct probe_file *file;
	u64 start, end;
};

struct caller_search {
	struct probe_peers *peers;
	struct probe_file *file; /* that has the function */
	VEC(struct callee) callees;
	uprobe_list *ends;
};

static void add_callee(struct caller_search *s, struct probe_file *file, u64 start, u64 end)
{
	vec_for_each(known, &s->callees) {
		if (known->file == file && known->start == start && known->end == end)
			return;
	}
	vec_push(&s->callees, { file, start, end });
}

static bool calls_setjmp(struct probe_file *file, const struct code_part *part,
			 const struct instruction *call)
{
	u64 slot = call->target ? file_code_stub_slot(&file->code, call->target)
				: code_target_slot(part, call);
	const char *import = slot ? file_code_pointer(&file->code, slot).name : NULL;
	AUTO_FREE char *local = import ? NULL : file_code_name(&file->code, call->target);

	return strstr(import ?: local ?: "", "setjmp");
}

/*
 * A longjmp out of a call leaves the caller's stack as a return would. If the caller then branches
 * to the instruction after that call, the two look the same.
 */
static bool may_follow_longjmp(struct probe_file *file, const struct code_part *part, u64 address)
{
	bool is_branched_to = false, has_setjmp = false;
	struct instruction in;

	for (u64 at = part->start; at < part->end; at += in.size) {
		in = code_part_decode(part, at);
		is_branched_to |= (in.operation == OP_BRANCH || in.operation == OP_JUMP) &&
				  in.target == address;
	}
	for (u64 at = part->start; is_branched_to && !has_setjmp && at < part->end; at += in.size) {
		in = code_part_decode(part, at);
		has_setjmp = in.operation == OP_CALL && calls_setjmp(file, part, &in);
	}
	return has_setjmp;
}

static const char *add_call(struct caller_search *s, struct probe_file *file, u64 call)
{
	const struct code_part *part = file_code_part(&file->code, call);

	if (!part || part->is_guessed)
		return UNREADABLE_CALLER;

	u64 at = call + code_part_decode(part, call).size;
	struct instruction next = { 0 };
	struct uprobe end;

	while (at < part->end && (next = code_part_decode(part, at)).operation == OP_PADDING &&
	       next.size >= LONG_PADDING)
		at += next.size;
	/* The compiler knew that this call does not return. */
	if (at >= part->end || next.operation == OP_TRAP)
		return NULL;
	if (!uprobe_starts_instruction(file, part->start, at) ||
	    uprobe_fitness(file, at) != PROBE_FITS || !uprobe_at(file, at, &end))
		return UNREADABLE_CALLER;
	if (may_follow_longjmp(file, part, at))
		return "in one of its callers a longjmp would look like its return";
	vec_for_each(known, s->ends) {
		if (known->path == end.path && known->offset == end.offset)
			return NULL;
	}
	vec_push(s->ends, end);
	return s->ends->count > RETURN_POINT_LIMIT ? TOO_MANY : NULL;
}

/* The callers of whatever holds the jump are callers too. */
static const char *add_jump(struct caller_search *s, struct probe_file *file, u64 jump)
{
	u64 stub = file_code_stub_start(&file->code, jump);
	const struct code_part *part = stub ? NULL : file_code_part(&file->code, jump);

	if (stub)
		add_callee(s, file, stub, jump + 1);
	else if (part)
		add_callee(s, file, part->start, part->end);
	return stub || part ? NULL : UNREADABLE_CALLER;
}

static const char *add_reference(struct caller_search *s, const struct callee *callee,
				 const struct code_reference *reference)
{
	switch (reference->kind) {
	case REFERENCE_CALL:
		return add_call(s, callee->file, reference->place);
	case REFERENCE_JUMP:
		return add_jump(s, callee->file, reference->place);
	case REFERENCE_SLOT:
		add_callee(s, callee->file, reference->place, reference->place + 1);
		return NULL;
	default:
		/* A pointer into the middle of a function is a label of its own. */
		return reference->target == callee->start ? BY_POINTER : NULL;
	}
}

/*
 * With no target, one odd program on the machine does not refuse the probe for all. The calls that
 * it makes from places without a breakpoint are counted when they happen.
 */
static bool is_essential(const struct caller_search *s, const struct probe_file *file)
{
	return file == s->file || !probe_peers_are_all(s->peers);
}

static const char *add_importers(struct caller_search *s, const char *name)
{
	const probe_file_list *callers = probe_peers_calling(s->peers, s->file);

	if (!callers)
		return "the programs that call it are not known without a target that has loaded it";
	vec_for_each(peer, callers) {
		vec_for_each(pointer, file_code_relocated(&(*peer)->code)) {
			if (pointer->kind != POINTER_IMPORT || strcmp(pointer->name, name) != 0)
				continue;
			if (file_code_is_slot(&(*peer)->code, pointer->place))
				add_callee(s, *peer, pointer->place, pointer->place + 1);
			else if (is_essential(s, *peer))
				return BY_POINTER;
		}
	}
	return NULL;
}

static const char *search_callee(struct caller_search *s, struct callee callee)
{
	const code_reference_list *references = probe_file_references(callee.file);
	size_t i = count_up_to(references->items, references->count, sizeof(*references->items),
			       callee.start - 1);
	const char *why = NULL;

	for (; !why && i < references->count && references->items[i].target < callee.end; i++) {
		why = add_reference(s, &callee, &references->items[i]);
		if (!is_essential(s, callee.file) && s->ends->count <= RETURN_POINT_LIMIT)
			why = NULL;
	}
	vec_for_each(export, probe_file_exports(callee.file)) {
		if (!why && export->address == callee.start)
			why = add_importers(s, export->name);
	}
	return why;
}

const char *uprobe_find_callers(struct probe_peers *peers, struct probe_file *file, u64 start,
				uprobe_list *out)
{
	struct caller_search s = { .peers = peers, .file = file, .ends = out };
	/* Go's tables of methods hold distances, which the index of references does not see. */
	const char *why = object_is_go(file->object) ? BY_POINTER : NULL;

	add_callee(&s, file, start, start + 1);
	for (size_t i = 0; !why && i < s.callees.count; i++)
		why = i < CALLEE_LIMIT ? search_callee(&s, s.callees.items[i]) : TOO_MANY;
	vec_free(&s.callees);
	return why;
}
