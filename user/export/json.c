/* The report for programs: the counts, the functions, and every distinct stack with its context. */
#include "export/functions.h"
#include "export/naming.h"
#include "export/summary.h"
#include "export/totals.h"

#define FLAGS (JSON_COMPACT | JSON_REAL_PRECISION(9))

/* The document is written a piece at a time: as one tree, a large one would take gigabytes. */
struct writer {
	FILE *file;
	const struct profile *profile;
	const struct export_options *options;
	const struct naming *naming;
	char **frames; /* the JSON of each, once it was needed */
	u32 listed;    /* the stack whose frames are in `stack` */
	VEC(u32) stack;
};

static void put(FILE *file, const char *before, json_t *owned)
{
	fputs(before, file);
	json_dumpf(owned, file, FLAGS);
	json_decref(owned);
}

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

static char *frame_json(const struct writer *w, u32 id, const struct symbol *frame)
{
	const char *label = *frame->name ? naming_label(w->naming, id) : "";
	json_auto_t *object = describe(w->options->qualified ? label : frame->name, label, frame);

	if (frame->line)
		json_object_set_new(object, "line", json_integer(frame->line));
	if (frame->address) /* as text, since many readers hold numbers in 53 bits */
		json_object_set_new(object, "address", json_sprintf("0x%llx", frame->address));
	if (frame->flags & SYMBOL_INLINED)
		json_object_set_new(object, "inlined", json_true());
	if (frame->flags & SYMBOL_HIDDEN)
		json_object_set_new(object, "hidden", json_true());
	return json_dumps(object, FLAGS);
}

static void write_functions(const struct writer *w)
{
	AUTO(calltree) struct calltree *tree = calltree_create(w->profile, w->options);
	AUTO_VEC function_list functions = functions_of(tree);

	functions_sort(&functions, w->options->sort);
	vec_for_each(function, &functions) {
		struct symbol frame = profile_frame(w->profile, function->frame);
		AUTO_FREE char *bare =
			export_clean(xdup_string(*frame.name ? frame.name : "[unknown]"));
		bool is_shaped = w->options->qualified || w->options->lines || w->options->kinds;
		json_t *object =
			describe(is_shaped ? function->name : bare, function->name, &frame);

		json_object_set_new(object, "self", json_integer(function->self));
		json_object_set_new(object, "total", json_integer(function->total));
		put(w->file, function == functions.items ? "\n" : ",\n", object);
	}
}

static json_t *labels_json(const struct profile_context *who)
{
	json_t *labels = json_object();

	for (size_t i = 0; i < who->label_count; i++) {
		json_auto_t *key = json_text(who->labels[i].key);

		json_object_set_new(labels, json_string_value(key),
				    json_text(who->labels[i].value));
	}
	return labels;
}

static void list_frames(struct writer *w, u32 stack)
{
	if (stack == w->listed)
		return;
	w->listed = stack;
	w->stack.count = 0;
	for (; stack; stack = profile_stack_caller(w->profile, stack)) {
		u32 id = profile_stack_frame(w->profile, stack);
		struct symbol frame = profile_frame(w->profile, id);

		if (!frame_is_shown(&frame, w->options))
			continue;
		if (!w->frames[id])
			w->frames[id] = frame_json(w, id, &frame);
		vec_push(&w->stack, id);
	}
}

static void write_stack(struct writer *w, const struct stack_total *total)
{
	struct context_buffer buffer;
	struct profile_context who =
		profile_sample_context(w->profile, total->context, total->labels, &buffer);
	json_auto_t *head =
		json_pack("{so sI so sI so sI sI sb}", "process", json_text(who.process), "pid",
			  (json_int_t)who.pid, "thread", json_text(who.thread), "tid",
			  (json_int_t)who.tid, "labels", labels_json(&who), "samples",
			  (json_int_t)total->samples, "weight", (json_int_t)total->weight,
			  "complete", !profile_stack_truncation(w->profile, total->stack));

	list_frames(w, total->stack);
	json_dumpf(head, w->file, FLAGS | JSON_EMBED);
	fputs(",\"frames\":[", w->file);
	for (size_t i = w->stack.count; i--;) {
		fputs(w->frames[w->stack.items[i]], w->file);
		if (i)
			fputc(',', w->file);
	}
}

void export_json(FILE *file, const struct profile *profile, const struct export_options *options)
{
	AUTO_SUMMARY struct summary summary = summary_of(profile);
	AUTO_VEC stack_totals totals = stack_totals_of(profile);
	AUTO_FREE char **frames = xcalloc(profile_frame_count(profile) + 1, sizeof(*frames));
	AUTO(naming) struct naming *naming = naming_create(profile, options);
	struct writer w = { .naming = naming,
			    .file = file,
			    .profile = profile,
			    .options = options,
			    .frames = frames };

	put(file, "{\"stats\":", summary_json(&summary));
	fputs(",\n\"functions\":[", file);
	write_functions(&w);
	fputs("],\n\"stacks\":[", file);
	vec_for_each(total, &totals) {
		fputs(total == totals.items ? "\n{" : ",\n{", file);
		write_stack(&w, total);
		fputs("]}", file);
	}
	fputs("]}\n", file);

	for (u32 id = 0; id <= profile_frame_count(profile); id++)
		free(frames[id]);
	vec_free(&w.stack);
}
