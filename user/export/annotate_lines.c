/* A function's samples beside its source. */
#include "base/log.h"
#include "export/annotate.h"
#include "export/source_check.h"
#include "profile/source.h"

#define CONTEXT_LINES 3

struct row {
	const char *file;
	u32 line;
	u32 frame; /* one of the function's at this line */
	u64 total, self;
	const char *callee; /* the one with the most samples */
	bool inlined;
	u64 in_callee;
};

typedef VEC(struct row) row_list;

static int by_place(const void *first, const void *second)
{
	const struct row *a = first, *b = second;

	return strcmp(a->file, b->file) ?: COMPARE(a->line, b->line);
}

static int by_place_and_callee(const void *first, const void *second)
{
	const struct row *a = first, *b = second;

	return by_place(a, b) ?: strcmp(a->callee, b->callee) ?: COMPARE(a->inlined, b->inlined);
}

/* Adds up the neighbours that `compare` finds equal, and keeps their largest callee. */
static void join_rows(row_list *rows, int (*compare)(const void *, const void *))
{
	size_t kept = 0;

	vec_for_each(row, rows) {
		struct row *last = kept ? &rows->items[kept - 1] : NULL;

		if (!last || compare(last, row)) {
			rows->items[kept++] = *row;
			continue;
		}
		last->total += row->total;
		last->self += row->self;
		if (compare == by_place_and_callee) {
			last->in_callee += row->in_callee;
		} else if (row->in_callee > last->in_callee) {
			last->callee = row->callee;
			last->inlined = row->inlined;
			last->in_callee = row->in_callee;
		}
	}
	rows->count = kept;
}

static void gather_rows(const struct annotation *annotation, row_list *rows)
{
	vec_for_each(hit, &annotation->hits) {
		struct symbol frame = profile_frame(annotation->profile, hit->frame);
		struct row row = { .file = frame.file,
				   .line = frame.line,
				   .frame = hit->frame,
				   .total = hit->amount,
				   .self = hit->self ? hit->amount : 0,
				   .callee = "" };

		if (hit->callee) {
			frame = profile_frame(annotation->profile, hit->callee);
			row.callee = naming_label(annotation->naming, hit->callee);
			row.inlined = frame.flags & SYMBOL_INLINED;
			row.in_callee = hit->amount;
		}
		vec_push(rows, row);
	}
	vec_sort(rows, by_place_and_callee);
	join_rows(rows, by_place_and_callee);
	join_rows(rows, by_place);
}

static void print_row(FILE *out, const struct annotation *annotation, const struct row *row,
		      const struct source_file *file)
{
	const char *text = source_file_line(file, row->line);

	annotation_print_shares(out, annotation, row->total, row->self);
	if (row->line)
		fprintf(out, "%6u  ", row->line);
	else
		fprintf(out, "%6s  ", "?");
	if (row->in_callee > row->total / 4)
		annotation_print_text(out, "%s%s-> %s%s", text, *text ? "    " : "", row->callee,
				      row->inlined ? " (inlined)" : "");
	else
		annotation_print_text(out, "%s", text);
}

/* The lines after `shown` and before `next` that are near one with samples. */
static void print_between(FILE *out, const struct annotation *annotation,
			  const struct source_file *file, u64 shown, u64 next)
{
	bool inside = shown && next, skipped = false;

	for (u64 line = shown + 1; line <= file->lines.count && (!next || line < next); line++) {
		bool near = (shown && line - shown <= CONTEXT_LINES) ||
			    (next && next - line <= CONTEXT_LINES);

		if (near || (inside && annotation->everything))
			print_row(out, annotation, &(struct row){ .line = line }, file);
		else if (inside && !skipped)
			fprintf(out, "%20s\n", "...");
		skipped |= !near;
	}
}

static const struct profile_source *find_recorded(const struct profile *profile, const char *path)
{
	size_t count;
	const struct profile_source *sources = profile_sources(profile, &count);

	for (size_t i = 0; i < count; i++) {
		if (!strcmp(sources[i].path, path))
			return &sources[i];
	}
	return NULL;
}

/* Warns if the file is not the one that ran, and gives a mark for its heading. */
static const char *warn_of_changes(struct source_check check, const struct row *rows, size_t count)
{
	AUTO_FREE u32 *lines = xcalloc(count, sizeof(*lines));
	AUTO_FREE char *why = NULL;
	enum source_verdict verdict;

	for (size_t i = 0; i < count; i++)
		lines[i] = rows[i].line;
	check.lines = lines;
	check.line_count = count;
	why = source_check(&check, &verdict);
	if (!why)
		return "";
	if (verdict == SOURCE_TRANSLATED) {
		log_warning("%s %s", check.file->path, why);
		return " (the lines are of generated code)";
	}
	log_warning(
		"%s %s, so the shares may be on the wrong lines; point --source at the version that ran, or record the current code",
		check.file->path, why);
	return verdict == SOURCE_CHANGED ? " (has changed)" : " (may have changed)";
}

/* Reads the rows' file, and prints its heading. */
static void open_file(FILE *out, const struct annotation *annotation, const struct row *rows,
		      size_t count, struct source_file *file)
{
	struct source_check check = { .file = file,
				      .recorded_at = profile_run(annotation->profile)->start_wall,
				      .function = profile_frame(annotation->profile, rows->frame) };
	AUTO_FREE char *path = source_path(&check.function);

	check.recorded = find_recorded(annotation->profile, path);
	source_file_init(
		file, &(struct source_search){ path, annotation->source_folders,
					       annotation->source_folder_count,
					       check.recorded ? check.recorded->fingerprint : 0 });
	fflush(out); /* the warning belongs after the function's heading */
	annotation_print_text(out, "%s%s", rows->file,
			      file->path ? warn_of_changes(check, rows, count)
					 : " (not found; name its folder with --source)");
}

static const char *why_no_file(const struct symbol *frame)
{
	if (!strcmp(frame->module, "perf-map"))
		return "No source file is known: a perf map has no lines, not even approximate ones. A jitdump may have them.";
	if (language_is_managed(frame->language))
		return "No source file is known: the runtime has none for this code.";
	return "No source file is known; for native code, build with -g or install its debug file.";
}

static void print_file(FILE *out, const struct annotation *annotation, const struct row *rows,
		       size_t count)
{
	CLEANUP(source_file_deinit) struct source_file file = { 0 };
	struct symbol frame = profile_frame(annotation->profile, rows->frame);
	u32 shown = 0;

	fputc('\n', out);
	if (rows->file[0])
		open_file(out, annotation, rows, count, &file);
	else
		fprintf(out, "%s\n", why_no_file(&frame));
	fprintf(out, "%6s %6s %6s\n", "TOTAL", "SELF", "LINE");
	for (const struct row *row = rows; row < rows + count; row++) {
		if (row->line)
			print_between(out, annotation, &file, shown, row->line);
		print_row(out, annotation, row, &file);
		shown = row->line;
	}
	if (shown)
		print_between(out, annotation, &file, shown, 0);
}

void annotation_print_lines(FILE *out, const struct annotation *annotation)
{
	AUTO_VEC row_list rows = { 0 };

	gather_rows(annotation, &rows);
	for (size_t first = 0, end = 0; first < rows.count; first = end) {
		while (end < rows.count &&
		       strcmp(rows.items[end].file, rows.items[first].file) == 0)
			end++;
		print_file(out, annotation, &rows.items[first], end - first);
	}
}
