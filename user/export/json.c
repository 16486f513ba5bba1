/*
 * The reports for programs: the counts, the functions, and the total of each stack in each context.
 * `json` spells out the thread and the frames of every total. `json-tables` lists them once.
 */
#include "export/classes.h"
#include "export/functions.h"
#include "export/json_stream.h"
#include "export/naming.h"
#include "export/stack_table.h"
#include "export/summary.h"
#include "export/totals.h"

static void put_key(struct json_stream *out, const char *key)
{
	stream_raw(out, ",\"");
	stream_raw(out, key);
	stream_raw(out, "\":");
}

static void put_number(struct json_stream *out, const char *key, u64 number)
{
	put_key(out, key);
	stream_number(out, number);
}

static void put_unless_empty(struct json_stream *out, const char *key, const char *text)
{
	if (!*text)
		return;
	put_key(out, key);
	stream_string(out, text);
}

/* Opens the object of a function or a frame, and writes the members that both have. */
static void describe(struct json_stream *out, const char *name, const char *label,
		     const struct symbol *frame, bool is_class)
{
	stream_raw(out, "{\"name\":");
	stream_string(out, name);
	if (strcmp(label, name) != 0)
		put_unless_empty(out, "label", label);
	put_unless_empty(out, "language", language_name(frame->language));
	put_unless_empty(out, "tier", tier_name(frame->tier));
	put_unless_empty(out, "module", frame->module);
	put_unless_empty(out, "file", frame->file);
	if (frame->first_line)
		put_number(out, "first_line", frame->first_line);
	if (is_class)
		stream_raw(out, ",\"class\":true");
}

static void put_frame(struct json_stream *out, const struct profile *profile, u32 id,
		      const char *label, const struct export_options *options)
{
	struct symbol frame = profile_frame(profile, id);
	const char *shown = *frame.name ? label : "";
	char address[32];

	describe(out, options->qualified ? shown : frame.name, shown, &frame,
		 frame_is_class(profile, id));
	if (frame.line)
		put_number(out, "line", frame.line);
	if (frame.address) { /* as text, since many readers hold numbers in 53 bits */
		snprintf(address, sizeof(address), "0x%llx", frame.address);
		put_unless_empty(out, "address", address);
	}
	if (frame.flags & SYMBOL_INLINED)
		stream_raw(out, ",\"inlined\":true");
	if (frame.flags & SYMBOL_HIDDEN)
		stream_raw(out, ",\"hidden\":true");
	stream_raw(out, "}");
}

static void put_functions(struct json_stream *out, const struct profile *profile,
			  const struct export_options *options)
{
	AUTO(calltree) struct calltree *tree = calltree_create(profile, options);
	AUTO_VEC function_list functions = functions_of(tree);

	functions_sort(&functions, options->sort);
	vec_for_each(function, &functions) {
		struct symbol frame = profile_frame(profile, function->frame);
		AUTO_FREE char *bare =
			export_clean(xdup_string(*frame.name ? frame.name : "[unknown]"));
		bool is_shaped = options->qualified || options->lines || options->kinds;

		stream_line(out, function - functions.items);
		describe(out, is_shaped ? function->name : bare, function->name, &frame,
			 frame_is_class(profile, function->frame));
		put_number(out, "self", function->self);
		put_number(out, "total", function->total);
		stream_raw(out, "}");
	}
}

/* Opens the document, and writes the members that both layouts have. */
static void put_head(struct json_stream *out, const struct profile *profile,
		     const struct export_options *options)
{
	AUTO_SUMMARY struct summary summary = summary_of(profile);

	stream_raw(out, "{\"stats\":");
	stream_value(out, summary_json(&summary), JSON_REAL_PRECISION(9));
	stream_raw(out, ",\n\"functions\":[");
	put_functions(out, profile, options);
	stream_raw(out, "]");
}

/* Leaves out the labels before `first`. */
static void put_labels(struct json_stream *out, const struct profile_context *who, size_t first)
{
	stream_raw(out, ",\"labels\":{");
	for (size_t i = first; i < who->label_count; i++) {
		stream_comma(out, i - first);
		stream_string(out, who->labels[i].key);
		stream_raw(out, ":");
		stream_string(out, who->labels[i].value);
	}
	stream_raw(out, "}");
}

static void put_thread(struct json_stream *out, const struct profile_context *who)
{
	stream_raw(out, "\"process\":");
	stream_string(out, who->process);
	put_number(out, "pid", who->pid);
	stream_raw(out, ",\"thread\":");
	stream_string(out, who->thread);
	put_number(out, "tid", who->tid);
	put_labels(out, who, 0);
}

static void put_counts(struct json_stream *out, const struct profile *profile,
		       const struct stack_total *total)
{
	put_number(out, "samples", total->samples);
	put_number(out, "weight", total->weight);
	stream_raw(out, ",\"complete\":");
	stream_bool(out, !profile_stack_truncation(profile, total->stack));
}

/* The JSON of all frames, one after another, since each is written many times. */
struct frame_texts {
	char *bytes;
	size_t size;
	size_t *ends; /* by frame; one that is not shown takes no room */
};

static void frame_texts_init(struct frame_texts *texts, const struct profile *profile,
			     const struct export_options *options)
{
	AUTO(naming) struct naming *naming = naming_create(profile, options);
	AUTO_FCLOSE FILE *file = open_memstream(&texts->bytes, &texts->size);
	struct json_stream out = { .file = file };

	if (!file)
		abort();
	texts->ends = xcalloc(profile_frame_count(profile) + 1, sizeof(size_t));
	for (u32 id = 1; id <= profile_frame_count(profile); id++) {
		if (naming_function(naming, id))
			put_frame(&out, profile, id, naming_label(naming, id), options);
		stream_flush(&out);
		if (fflush(file) || ferror(file)) /* out of memory */
			abort();
		texts->ends[id] = texts->size;
	}
}

static void frame_texts_deinit(struct frame_texts *texts)
{
	free(texts->bytes);
	free(texts->ends);
}

typedef VEC(char) frame_list;

/* Makes the text of a stack's frames, root first. It serves all the totals of that stack. */
static void list_frames(frame_list *list, const struct profile *profile,
			const struct frame_texts *texts, u32 stack)
{
	AUTO_VEC VEC(u32) frames = { 0 };

	for (; stack; stack = profile_stack_caller(profile, stack))
		vec_push(&frames, profile_stack_frame(profile, stack));
	list->count = 0;
	for (size_t i = frames.count; i--;) {
		u32 id = frames.items[i];
		size_t size = id ? texts->ends[id] - texts->ends[id - 1] : 0;

		if (!size)
			continue;
		if (list->count)
			vec_push(list, ',');
		memcpy(vec_extend(list, size), texts->bytes + texts->ends[id - 1], size);
	}
}

static void put_spelled_stacks(struct json_stream *out, const struct profile *profile,
			       const struct export_options *options)
{
	AUTO_VEC stack_totals totals = stack_totals_of(profile);
	CLEANUP(frame_texts_deinit) struct frame_texts texts = { 0 };
	AUTO_VEC frame_list list = { 0 };

	frame_texts_init(&texts, profile, options);
	stream_raw(out, ",\n\"stacks\":[");
	vec_for_each(total, &totals) {
		struct context_buffer buffer;
		struct profile_context who =
			profile_sample_context(profile, total->context, total->labels, &buffer);

		stream_line(out, total - totals.items);
		stream_raw(out, "{");
		put_thread(out, &who);
		put_counts(out, profile, total);
		stream_raw(out, ",\"frames\":[");
		if (total == totals.items || total->stack != total[-1].stack)
			list_frames(&list, profile, &texts, total->stack);
		if (list.count)
			stream_bytes(out, list.items, list.count);
		stream_raw(out, "]}");
	}
	stream_raw(out, "]");
}

void export_json(FILE *file, const struct profile *profile, const struct export_options *options)
{
	AUTO_STREAM struct json_stream out = { .file = file };

	put_head(&out, profile, options);
	put_spelled_stacks(&out, profile, options);
	stream_raw(&out, "}\n");
}

/* They list only what the totals refer to, so nothing shows of the samples that a filter dropped.
 */
struct tables {
	const struct profile *profile;
	struct naming *naming;
	stack_totals totals;
	struct stack_table stacks;
	VEC(u32) stack_rows;	  /* by total */
	struct numbering threads; /* of context ids plus 1, since context 0 is a thread too */
};

static void tables_init(struct tables *tables, const struct profile *profile,
			const struct export_options *options)
{
	AUTO_FREE u32 *frame_ids = xcalloc(profile_frame_count(profile) + 1, sizeof(u32));

	tables->profile = profile;
	tables->naming = naming_create(profile, options);
	tables->totals = stack_totals_of(profile);
	tables->threads = numbering_for(profile_context_count(profile) + 1);
	for (u32 id = 1; id <= profile_frame_count(profile); id++)
		frame_ids[id] = naming_function(tables->naming, id) ? id : 0;
	stack_table_init(&tables->stacks, profile, frame_ids);
	vec_for_each(total, &tables->totals) {
		numbering_use(&tables->threads, total->context + 1);
		vec_push(&tables->stack_rows, total->stack);
	}
	stack_table_use(&tables->stacks, tables->stack_rows.items, tables->stack_rows.count);
}

static void tables_deinit(struct tables *tables)
{
	naming_destroy(tables->naming);
	vec_free(&tables->totals);
	stack_table_deinit(&tables->stacks);
	vec_free(&tables->stack_rows);
	numbering_deinit(&tables->threads);
}

static void put_thread_table(struct json_stream *out, const struct tables *tables)
{
	stream_raw(out, ",\n\"threads\":[");
	for (size_t i = 0; i < tables->threads.ids.count; i++) {
		struct profile_context who =
			profile_context(tables->profile, tables->threads.ids.items[i] - 1);

		stream_line(out, i);
		stream_raw(out, "{");
		put_thread(out, &who);
		stream_raw(out, "}");
	}
	stream_raw(out, "]");
}

static void put_frame_table(struct json_stream *out, const struct tables *tables,
			    const struct export_options *options)
{
	stream_raw(out, ",\n\"frames\":[");
	for (size_t i = 0; i < tables->stacks.frames.ids.count; i++) {
		u32 id = tables->stacks.frames.ids.items[i];

		stream_line(out, i);
		put_frame(out, tables->profile, id, naming_label(tables->naming, id), options);
	}
	stream_raw(out, "]");
}

static void put_stack_table(struct json_stream *out, const struct stack_table *stacks)
{
	stream_raw(out, ",\n\"stacks\":[");
	vec_for_each(row, &stacks->rows) {
		stream_line(out, row - stacks->rows.items);
		stream_raw(out, "{\"frame\":");
		stream_index(out, row->frame);
		stream_raw(out, ",\"caller\":");
		stream_index(out, row->caller);
		stream_raw(out, "}");
	}
	stream_raw(out, "]");
}

static void put_total_table(struct json_stream *out, const struct tables *tables)
{
	const struct profile *profile = tables->profile;

	stream_raw(out, ",\n\"totals\":[");
	vec_for_each(total, &tables->totals) {
		struct context_buffer buffer;
		struct profile_context who =
			profile_sample_context(profile, total->context, total->labels, &buffer);

		stream_line(out, total - tables->totals.items);
		stream_raw(out, "{\"thread\":");
		stream_index(out, tables->threads.numbers[total->context + 1]);
		stream_raw(out, ",\"stack\":");
		stream_index(out, tables->stack_rows.items[total - tables->totals.items]);
		put_labels(out, &who, profile_context(profile, total->context).label_count);
		put_counts(out, profile, total);
		stream_raw(out, "}");
	}
	stream_raw(out, "]");
}

static void put_tables(struct json_stream *out, const struct profile *profile,
		       const struct export_options *options)
{
	CLEANUP(tables_deinit) struct tables tables = { 0 };

	tables_init(&tables, profile, options);
	put_thread_table(out, &tables);
	put_frame_table(out, &tables, options);
	put_stack_table(out, &tables.stacks);
	put_total_table(out, &tables);
}

void export_json_tables(FILE *file, const struct profile *profile,
			const struct export_options *options)
{
	AUTO_STREAM struct json_stream out = { .file = file };

	put_head(&out, profile, options); /* its call tree is freed before the tables are made */
	put_tables(&out, profile, options);
	stream_raw(&out, "}\n");
}
