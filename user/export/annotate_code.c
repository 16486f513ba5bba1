/* A function's samples beside its instructions, for each body of machine code that has it. */
#include "export/annotate.h"

#include "arch/disassembly.h"

#define CONTEXT_INSTRUCTIONS 6
#define LEAST_PERCENT 1.0

struct body {
	u64 amount; /* first, for sorting */
	u64 start, size;
	const u8 *bytes;
	u32 frame;
	VEC(const struct hit *) hits;
};

typedef VEC(struct body) body_list;

struct instruction {
	u64 address; /* first, for searching */
	char *text;
	u64 total, self;
	const struct hit *hit;
};

typedef VEC(struct instruction) instruction_list;

static bool is_in(const struct symbol *frame, const char *name, u64 start, u64 size)
{
	return frame->address - start < size && strcmp(frame->name, name) == 0;
}

/* The compilation that a frame is in. A log of another run has other addresses, and none. */
static const struct compilation *logged_at(const struct annotation *annotation,
					   const struct symbol *frame)
{
	if (!annotation->log)
		return NULL;
	vec_for_each(each, &annotation->log->compilations) {
		if ((*each)->method && is_in(frame, (*each)->method, (*each)->start, (*each)->size))
			return *each;
	}
	return NULL;
}

/* The code around a hit, from the recording or else from HotSpot's log. */
static bool find_body(const struct annotation *annotation, const struct hit *hit, struct body *out)
{
	struct symbol frame = profile_frame(annotation->profile, hit->physical);
	const struct compilation *logged;
	size_t count;
	const struct profile_code *codes = profile_codes(annotation->profile, &count);

	for (const struct profile_code *code = codes; code && code < codes + count; code++) {
		struct symbol owner = profile_frame(annotation->profile, code->frame);

		if (is_in(&frame, owner.name, code->start, code->size) &&
		    owner.tier == frame.tier && strcmp(owner.module, frame.module) == 0) {
			*out = (struct body){ .start = code->start,
					      .size = code->size,
					      .bytes = code->bytes,
					      .frame = hit->physical };
			return true;
		}
	}
	logged = logged_at(annotation, &frame);
	if (!logged || frame.address - logged->start >= logged->code.count)
		return false;
	*out = (struct body){ .start = logged->start,
			      .size = logged->code.count,
			      .bytes = logged->code.items,
			      .frame = hit->physical };
	return true;
}

static void gather_bodies(const struct annotation *annotation, body_list *bodies)
{
	vec_for_each(hit, &annotation->hits) {
		struct body found;
		size_t at = 0;

		if (!find_body(annotation, hit, &found))
			continue;
		while (at < bodies->count && bodies->items[at].bytes != found.bytes)
			at++;
		if (at == bodies->count)
			vec_push(bodies, found);
		bodies->items[at].amount += hit->amount;
		vec_push(&bodies->items[at].hits, hit);
	}
	vec_sort(bodies, compare_leading_u64);
}

static bool is_running_at(const struct annotation *annotation, const struct body *body, u64 start,
			  u64 end)
{
	vec_for_each(hit, &body->hits) {
		u64 address = profile_frame(annotation->profile, (*hit)->physical).address;

		if ((*hit)->self && address > start && address < end)
			return true;
	}
	return false;
}

static char *spell_bytes(const u8 *bytes, size_t size)
{
	u32 word = 0;

	memcpy(&word, bytes, MIN(size, sizeof(word)));
	return xformat("%-7s 0x%0*x", size == 1 ? ".byte" : ".inst", 2 * (int)size, word);
}

/* Capstone lacks some recent instructions. A sample's pc is always a true start, and gets it back
 * in step. */
static void disassemble(const struct annotation *annotation,
			const struct disassembler *disassembler, const struct body *body,
			instruction_list *out)
{
	cs_insn *decoded = cs_malloc(disassembler->capstone);

	for (u64 at = 0; at < body->size;) {
		const u8 *bytes = body->bytes + at;
		size_t left = body->size - at;
		u64 address = body->start + at;
		uint64_t next = address;

		if (cs_disasm_iter(disassembler->capstone, &bytes, &left, &next, decoded) &&
		    !is_running_at(annotation, body, address, next)) {
			vec_push(out, { .address = address,
					.text = xformat("%-7s %s", decoded->mnemonic,
							decoded->op_str) });
			at += decoded->size;
		} else {
			size_t size = MIN(disassembler->alignment, body->size - at);

			vec_push(out, { .address = address,
					.text = spell_bytes(body->bytes + at, size) });
			at += size;
		}
	}
	cs_free(decoded, 1);
}

/* "square (Loop.java:6) in hot (Loop.java:19)": what is inlined where, at a hit's instruction. */
static char *describe_place(const struct annotation *annotation, const struct hit *hit)
{
	const struct profile *profile = annotation->profile;
	char *text = xdup_string("");

	for (u32 stack = hit->inner; stack; stack = profile_stack_caller(profile, stack)) {
		struct symbol frame = profile_frame(profile, profile_stack_frame(profile, stack));
		AUTO_FREE char *before = text;
		AUTO_FREE char *place =
			frame.line ? xformat(" (%s:%u)", basename(frame.file), frame.line) : NULL;

		text = xformat("%s%s%s%s", before, *before ? " in " : "", frame.name, place ?: "");
		if (!(frame.flags & SYMBOL_INLINED))
			break;
	}
	return text;
}

static bool is_near_samples(const instruction_list *list, size_t at)
{
	for (size_t i = at - MIN(at, CONTEXT_INSTRUCTIONS);
	     i <= at + CONTEXT_INSTRUCTIONS && i < list->count; i++) {
		if (list->items[i].total)
			return true;
	}
	return false;
}

static void print_instructions(FILE *out, const struct annotation *annotation,
			       const instruction_list *list)
{
	AUTO_FREE char *last_place = xdup_string("");
	bool skipping = false;

	for (size_t i = 0; i < list->count; i++) {
		const struct instruction *instruction = &list->items[i];
		bool shown = annotation->everything || is_near_samples(list, i);
		AUTO_FREE char *place =
			instruction->hit ? describe_place(annotation, instruction->hit) : NULL;

		if (!shown && !skipping)
			fprintf(out, "%26s\n", "...");
		skipping = !shown;
		if (!shown)
			continue;
		annotation_print_shares(out, annotation, instruction->total, instruction->self);
		fprintf(out, "%12llx  ", instruction->address);
		if (place && strcmp(place, last_place) != 0) {
			annotation_print_text(out, "%-44s ; %s", instruction->text, place);
			free(last_place);
			last_place = TAKE(place);
		} else {
			annotation_print_text(out, "%s", instruction->text);
		}
	}
}

static void print_body(FILE *out, const struct annotation *annotation,
		       const struct disassembler *disassembler, const struct body *body)
{
	struct symbol owner = profile_frame(annotation->profile, body->frame);
	const struct compilation *logged = logged_at(annotation, &owner);
	AUTO_FREE char *summary = logged ? compilation_summary(logged) : NULL;
	AUTO_VEC instruction_list list = { 0 };

	disassemble(annotation, disassembler, body, &list);
	vec_for_each(hit, &body->hits) {
		u64 address = profile_frame(annotation->profile, (*hit)->physical).address;
		size_t count = count_up_to(list.items, list.count, sizeof(*list.items), address);

		if (count) {
			list.items[count - 1].total += (*hit)->amount;
			list.items[count - 1].self += (*hit)->self ? (*hit)->amount : 0;
			list.items[count - 1].hit = *hit;
		}
	}
	fputc('\n', out);
	annotation_print_text(out, "Code of %s (%s), %llu bytes: %.1f%% of the samples", owner.name,
			      summary
				      ?: owner.tier ? tier_name(owner.tier)
						    : basename(owner.module),
			      body->size, percent((double)body->amount, (double)annotation->total));
	fprintf(out, "%6s %6s %12s\n", "TOTAL", "SELF", "ADDRESS");
	print_instructions(out, annotation, &list);
	vec_for_each(instruction, &list)
		free(instruction->text);
}

void annotation_print_code(FILE *out, const struct annotation *annotation)
{
	AUTO_VEC body_list bodies = { 0 };
	struct disassembler disassembler;
	AUTO_FREE char *why =
		disassembler_open(profile_run(annotation->profile)->machine, &disassembler);
	u64 shown = 0;

	if (why) {
		fprintf(out, "\nNo instructions are shown: %s.\n", why);
		return;
	}
	gather_bodies(annotation, &bodies);
	for (size_t i = bodies.count; i--;) {
		struct body *body = &bodies.items[i];

		if (annotation->everything ||
		    percent((double)body->amount, (double)annotation->total) >= LEAST_PERCENT) {
			print_body(out, annotation, &disassembler, body);
			shown += body->amount;
		}
		vec_free(&body->hits);
	}
	disassembler_close(&disassembler);
	if (shown < annotation->total)
		fprintf(out,
			"\nNo instructions are shown for %.1f%% of the samples: they were interpreted, or in code that seldom ran itself.\n",
			percent((double)(annotation->total - shown), (double)annotation->total));
}
