/*
 * The reports for programs: the counts, the functions, and the total of each stack in each context.
 * `json` spells out the thread and the frames of every total. `json-tables` lists them once.
 */
#include "export/functions.h"
#include "export/json_stream.h"
#include "export/naming.h"
#include "export/stack_table.h"
#include "export/summary.h"
#include "export/totals.h"

static void set_text(json_t *object, const char *key, const char *text)
{
	if (*text)
		json_object_set_new(object, key, json_text(text));
}

static json_t *describe(const char *name, const char *label, const struct symbol *frame)
{
	json_t *object = json_pack("{so}", "name", json_text(name));

	if (strcmp(label, name) != 0)
		set_text(object, "label", label);
	set_text(object, "language", language_name(frame->language));
	set_text(object, "tier", tier_name(frame->tier));
	set_text(object, "module", frame->module);
	set_text(object, "file", frame->file);
	if (frame->first_line)
		json_object_set_new(object, "first_line", json_integer(frame->first_line));
	return object;
}

static json_t *frame_json(const struct symbol *frame, const char *label,
			  const struct export_options *options)
{
	const char *shown = *frame->name ? label : "";
	json_t *object = describe(options->qualified ? shown : frame->name, shown, frame);

	if (frame->line)
		json_object_set_new(object, "line", json_integer(frame->line));
	if (frame->address) /* as text, since many readers hold numbers in 53 bits */
		json_object_set_new(object, "address", json_sprintf("0x%llx", frame->address));
	if (frame->flags & SYMBOL_INLINED)
		json_object_set_new(object, "inlined", json_true());
	if (frame->flags & SYMBOL_HIDDEN)
		json_object_set_new(object, "hidden", json_true());
	return object;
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
		json_t *object =
			describe(is_shaped ? function->name : bare, function->name, &frame);

		json_object_set_new(object, "self", json_integer(function->self));
		json_object_set_new(object, "total", json_integer(function->total));
		stream_line(out, function - functions.items);
		stream_value(out, object, 0);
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
	stream_raw(out, ",\"pid\":");
	stream_number(out, who->pid);
	stream_raw(out, ",\"thread\":");
	stream_string(out, who->thread);
	stream_raw(out, ",\"tid\":");
	stream_number(out, who->tid);
	put_labels(out, who, 0);
}

static void put_counts(struct json_stream *out, const struct profile *profile,
		       const struct stack_total *total)
{
	stream_raw(out, ",\"samples\":");
	stream_number(out, total->samples);
	stream_raw(out, ",\"weight\":");
	stream_number(out, total->weight);
	stream_raw(out, ",\"complete\":");
	stream_bool(out, !profile_stack_truncation(profile, total->stack));
}

/* Makes the text of a stack's frames, which then serves all the totals of that stack. */
struct frame_lister {
	const struct profile *profile;
	const struct export_options *options;
	struct naming *naming;
	char **frames; /* the JSON of each, once it was needed */
	u32 stack;     /* the one that `text` is of */
	VEC(char) text;
};

static void frame_lister_deinit(struct frame_lister *lister)
{
	for (u32 id = 0; id <= profile_frame_count(lister->profile); id++)
		free(lister->frames[id]);
	free(lister->frames);
	naming_destroy(lister->naming);
	vec_free(&lister->text);
}

static const char *frame_text(struct frame_lister *lister, u32 id)
{
	if (!lister->frames[id]) {
		struct symbol frame = profile_frame(lister->profile, id);
		json_auto_t *object =
			frame_json(&frame, naming_label(lister->naming, id), lister->options);

		lister->frames[id] = json_dumps(object, JSON_COMPACT);
	}
	return lister->frames[id];
}

static void list_frames(struct frame_lister *lister, u32 stack)
{
	AUTO_VEC VEC(const char *) frames = { 0 };

	if (stack == lister->stack)
		return;
	lister->stack = stack;
	lister->text.count = 0;
	for (; stack; stack = profile_stack_caller(lister->profile, stack)) {
		u32 id = profile_stack_frame(lister->profile, stack);

		if (naming_function(lister->naming, id))
			vec_push(&frames, frame_text(lister, id));
	}
	for (size_t i = frames.count; i--;) {
		size_t size = strlen(frames.items[i]);

		memcpy(vec_extend(&lister->text, size), frames.items[i], size);
		if (i)
			vec_push(&lister->text, ',');
	}
}

static void put_spelled_stacks(struct json_stream *out, const struct profile *profile,
			       const struct export_options *options)
{
	AUTO_VEC stack_totals totals = stack_totals_of(profile);
	CLEANUP(frame_lister_deinit)
	struct frame_lister lister = {
		.profile = profile,
		.options = options,
		.naming = naming_create(profile, options),
		.frames = xcalloc(profile_frame_count(profile) + 1, sizeof(char *)),
	};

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
		list_frames(&lister, total->stack);
		if (lister.text.count)
			stream_bytes(out, lister.text.items, lister.text.count);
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
		struct symbol frame = profile_frame(tables->profile, id);

		stream_line(out, i);
		stream_value(out, frame_json(&frame, naming_label(tables->naming, id), options), 0);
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

void export_json_tables(FILE *file, const struct profile *profile,
			const struct export_options *options)
{
	AUTO_STREAM struct json_stream out = { .file = file };
	struct tables tables;

	put_head(&out, profile, options); /* its call tree is freed before the tables are made */
	tables_init(&tables, profile, options);
	put_thread_table(&out, &tables);
	put_frame_table(&out, &tables, options);
	put_stack_table(&out, &tables.stacks);
	put_total_table(&out, &tables);
	stream_raw(&out, "}\n");
	tables_deinit(&tables);
}
