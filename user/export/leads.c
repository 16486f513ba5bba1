#include "export/leads.h"

#include <xxhash.h>

#include "export/classes.h"
#include "export/naming.h"
#include "export/origin.h"
#include "export/place.h"
#include "export/waits.h"

#define KEPT_ROWS 4096
/* Below this part of its weight, the libraries that a function calls are not worth a remark. */
#define LIBRARY_REMARK_PERCENT 10

/* Frames of a stack; each is 0 if it has none. */
struct landmarks {
	u32 managed;   /* the innermost managed function */
	u32 nearest;   /* the innermost frame of the highest origin */
	u32 through;   /* the managed function that `nearest` called */
	u32 callee;    /* the function of any kind that it called */
	u32 extension; /* inside it, the innermost native function of the program's own */
};

struct adder {
	struct leads *leads;
	const struct profile *profile;
	const struct naming *naming;
	u8 *origins;	       /* by frame */
	struct hashmap places; /* 1 + the index of a row, by its hash */
};

void leads_deinit(struct leads *leads)
{
	vec_for_each(row, &leads->rows)
		free(row->text);
	vec_free(&leads->rows);
}

/* By stack; the caller frees them. */
static struct landmarks *find_landmarks(const struct adder *a)
{
	struct landmarks *all = xcalloc(profile_stack_count(a->profile) + 1, sizeof(*all));

	for (u32 stack = 1; stack <= profile_stack_count(a->profile); stack++) {
		u32 frame = profile_stack_frame(a->profile, stack);
		enum origin origin = a->origins[frame];
		struct landmarks *marks = &all[stack];

		*marks = all[profile_stack_caller(a->profile, stack)];
		if (origin >= ORIGIN_STANDARD_LIBRARY) {
			marks->managed = frame;
			marks->through = marks->through ?: frame;
		}
		if (origin && !marks->callee)
			marks->callee = frame;
		if (origin == ORIGIN_NATIVE_PROGRAM)
			marks->extension = frame;
		if (origin && origin >= a->origins[marks->nearest])
			*marks = (struct landmarks){ .managed = marks->managed, .nearest = frame };
	}
	return all;
}

static u64 hash_function(const struct adder *a, u32 frame, u64 seed)
{
	struct symbol symbol = profile_frame(a->profile, frame);

	return place_hash(&symbol, seed);
}

/* A new row has no text yet. The result lasts until the next call. */
static struct lead *add_to_row(struct adder *a, enum lead_kind kind, u64 hash, u64 value)
{
	struct hashmap_entry *place = hashmap_put(&a->places, hash);
	struct lead *row;

	if (!place->value) {
		vec_push(&a->leads->rows, { .hash = hash, .kind = kind });
		place->value = a->leads->rows.count;
	}
	row = &a->leads->rows.items[place->value - 1];
	row->value += value;
	return row;
}

static struct lead *add_function(struct adder *a, enum lead_kind kind, u32 frame, u64 seed,
				 u64 value)
{
	struct lead *row = add_to_row(a, kind, hash_function(a, frame, seed), value);

	if (!row->text)
		row->text = export_clean(xdup_string(naming_label(a->naming, frame)));
	return row;
}

static void add_managed(struct adder *a, struct landmarks marks, u64 value)
{
	u64 function = add_function(a, LEAD_FUNCTION, marks.managed, 0, value)->hash;

	if (marks.nearest == marks.managed || a->origins[marks.nearest] != ORIGIN_PROGRAM)
		return;
	add_function(a, LEAD_FUNCTION, marks.nearest, 0, value)->in_libraries += value;
	add_function(a, LEAD_CALLER, marks.nearest, function, value)->function = function;
}

/* A thread that was stopped, and made no call, has the kernel's entry point in place of one. */
static const char *call_name(struct symbol call)
{
	if (call.language != LANGUAGE_KERNEL)
		return call.name;
	if (strstr(call.name, "page_fault"))
		return "a page fault";
	return strstr(call.name, "sysvec") || strstr(call.name, "interrupt") ? "the run queue"
									     : call.name;
}

/* "app.py:12" is the line of the call here, where elsewhere it is that of the function's start. */
static char *call_site(const struct adder *a, u32 id)
{
	struct symbol frame = profile_frame(a->profile, id);
	struct place site = { .name = frame.name, .path = frame.file, .line = frame.line };

	if (!*frame.file || !frame.line)
		return xdup_string(naming_label(a->naming, id));
	return place_label(&site, PLACE_LINE);
}

static char *describe_wait(const struct adder *a, u32 call, struct landmarks marks)
{
	const char *name = call_name(profile_frame(a->profile, call));
	AUTO_FREE char *site = NULL;

	if (!marks.nearest || marks.nearest == call)
		return xdup_string(name);
	site = call_site(a, marks.nearest);
	if (!marks.through || marks.through == call)
		return xformat("%s, under %s", name, site);
	return xformat("%s in %s, under %s", name, profile_frame(a->profile, marks.through).name,
		       site);
}

/* Takes over `text`. Lines that read the same share a row, if `function` is the same too. */
static void add_line(struct adder *a, enum lead_kind kind, char *text, u32 function, u64 value)
{
	AUTO_FREE char *clean = export_clean(text);
	u64 hash = XXH3_64bits(clean, strlen(clean));
	struct lead *row =
		add_to_row(a, kind, function ? hash_function(a, function, hash) : hash, value);

	row->text = row->text ?: TAKE(clean);
}

static void add_wait(struct adder *a, u32 stack, struct landmarks marks, u64 value)
{
	while (stack && !naming_function(a->naming, profile_stack_frame(a->profile, stack)))
		stack = profile_stack_caller(a->profile, stack);
	if (stack)
		add_line(a,
			 origin_is_own(a->origins[marks.nearest]) ? LEAD_OWN_WAIT : LEAD_OTHER_WAIT,
			 describe_wait(a, profile_stack_frame(a->profile, stack), marks),
			 marks.nearest, value);
}

/* What a line called to allocate or throw, or NULL. A VM's own functions would tell nothing. */
static char *describe_callee(const struct adder *a, struct landmarks marks)
{
	bool is_managed = a->origins[marks.nearest] >= ORIGIN_STANDARD_LIBRARY;
	u32 callee = is_managed ? marks.through : marks.callee;

	if (marks.extension && !marks.through)
		return call_site(a, marks.extension);
	return callee ? xdup_string(profile_frame(a->profile, callee).name) : NULL;
}

static void add_site(struct adder *a, u32 stack, struct landmarks marks, u64 value)
{
	u32 leaf = profile_stack_frame(a->profile, stack);
	bool has_class = frame_is_class(a->profile, leaf);
	AUTO_FREE char *callee = describe_callee(a, marks);
	AUTO_FREE char *site = NULL;

	if (has_class)
		add_function(a, LEAD_CLASS, leaf, 0, value);
	if (!marks.nearest)
		return;
	site = call_site(a, marks.nearest);
	add_line(a, LEAD_SITE,
		 xformat("%s%s%s%s%s", site, callee ? ", in " : "", callee ?: "",
			 has_class ? ": " : "",
			 has_class ? profile_frame(a->profile, leaf).name : ""),
		 marks.nearest, value);
}

/* `marks` are by stack. */
static void add_stack(struct adder *a, u32 stack, const struct landmarks *marks, u64 value)
{
	u32 call = waiting_call(a->profile, stack, value);

	if (call)
		add_wait(a, call, marks[call], value);
	if (has_allocations_or_throws(a->profile))
		add_site(a, stack, marks[stack], value);
	else if (marks[stack].managed && !has_only_waits(a->profile))
		add_managed(a, marks[stack], value);
}

static int compare_rows(const void *left, const void *right)
{
	const struct lead *a = left, *b = right;

	return COMPARE(b->value, a->value) ?: COMPARE(b->in_libraries, a->in_libraries) ?: strcmp(a->text, b->text);
}

void leads_add(struct leads *leads, const struct profile *profile, const u64 *values,
	       const struct export_options *options)
{
	struct export_options placed = { .hidden = options->hidden,
					 .hide = options->hide,
					 .qualified = true };
	AUTO(naming) struct naming *naming = naming_create(profile, &placed);
	AUTO_FREE u8 *origins = xcalloc(profile_frame_count(profile) + 1, 1);
	AUTO_FREE struct landmarks *marks = NULL;
	struct adder a = {
		.leads = leads, .profile = profile, .naming = naming, .origins = origins
	};

	for (u32 frame = 1; frame <= profile_frame_count(profile); frame++)
		origins[frame] = naming_function(naming, frame) ? frame_origin_in(profile, frame)
								: ORIGIN_NONE;
	for (size_t i = 0; i < leads->rows.count; i++)
		hashmap_put(&a.places, leads->rows.items[i].hash)->value = i + 1;
	marks = find_landmarks(&a);
	leads->measure = measure_of(profile);
	for (u32 stack = 0; stack <= profile_stack_count(profile); stack++) {
		leads->total += values[stack];
		if (values[stack])
			add_stack(&a, stack, marks, values[stack]);
	}
	hashmap_deinit(&a.places);
	vec_sort(&leads->rows, compare_rows);
	while (leads->rows.count > KEPT_ROWS)
		free(leads->rows.items[--leads->rows.count].text);
}

static void print_row(const struct leads *leads, const struct lead *row, FILE *file)
{
	fprintf(file, "%5.1f%%  ", percent(row->value, leads->total));
	if (leads->measure == MEASURE_TIME || row->kind == LEAD_CLASS || row->kind == LEAD_SITE)
		fprintf(file, "%9s  ", measure_amount(leads->measure, row->value).text);
	fputs(row->text, file);
	if (percent(row->in_libraries, row->value) >= LIBRARY_REMARK_PERCENT)
		fputs(", with the libraries that it calls", file);
	vec_for_each(caller, &leads->rows) {
		if (caller->kind == LEAD_CALLER && caller->function == row->hash &&
		    caller->value > row->value / 2)
			fprintf(file, ", %sunder %s", caller->value < row->value ? "mostly " : "",
				caller->text);
	}
	fputc('\n', file);
}

void leads_print(const struct leads *leads, FILE *file, size_t limit, double min_percent,
		 const char *gap)
{
	bool is_memory = leads->measure == MEASURE_BYTES;
	const struct {
		enum lead_kind kind;
		const char *heading;
	} lists[] = {
		{ LEAD_FUNCTION,
		  "Hottest managed functions, each with the native code that it calls:" },
		{ LEAD_OWN_WAIT, "Longest waits of the program's own code:" },
		{ LEAD_OTHER_WAIT, "Longest waits in libraries and runtimes:" },
		{ LEAD_CLASS, is_memory ? "Classes with the most bytes:" : "Classes thrown most:" },
		{ LEAD_SITE, is_memory ? "Lines with the most bytes:" : "Lines that throw most:" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
		size_t printed = 0;

		vec_for_each(row, &leads->rows) {
			if (printed == limit || percent(row->value, leads->total) < min_percent)
				break;
			if (row->kind != lists[i].kind)
				continue;
			if (!printed++)
				fprintf(file, "%s%s\n", gap, lists[i].heading);
			print_row(leads, row, file);
		}
	}
}
