/* A function's samples beside its source. */
#include "base/text.h"
#include "export/annotate.h"

#include <sys/stat.h>

#define CONTEXT_LINES 3
#define SOURCE_SIZE_LIMIT (64 << 20)
#define TAB_WIDTH 4

struct row {
	const char *file;
	u32 line;
	u64 total, self;
	const char *callee; /* the one with the most samples */
	bool inlined;
	u64 in_callee;
};

typedef VEC(struct row) row_list;
typedef VEC(char *) line_list;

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
		struct row row = {
			frame.file, frame.line, hit->amount, hit->self ? hit->amount : 0, "",
			false,	    0
		};

		if (hit->callee) {
			frame = profile_frame(annotation->profile, hit->callee);
			row.callee = frame.name;
			row.inlined = frame.flags & SYMBOL_INLINED;
			row.in_callee = hit->amount;
		}
		vec_push(rows, row);
	}
	vec_sort(rows, by_place_and_callee);
	join_rows(rows, by_place_and_callee);
	join_rows(rows, by_place);
}

/* The path comes from the recording, so only a regular file is opened. */
static FILE *open_regular(const char *folder, const char *middle, const char *path)
{
	AUTO_FREE char *whole = xformat("%s%s%s", folder, middle, path);
	struct stat status;

	if (stat(whole, &status) || !S_ISREG(status.st_mode) || !status.st_size ||
	    status.st_size > SOURCE_SIZE_LIMIT)
		return NULL;
	return fopen(whole, "re");
}

/* A class file knows its source's name but not its folder, which is that of the package. */
static char *relative_path(const struct annotation *annotation, const char *file)
{
	struct symbol frame = profile_frame(annotation->profile, annotation->hits.items[0].frame);
	AUTO_FREE char *package = xdup_string(annotation->function);
	char *end = package;

	if (frame.language != LANGUAGE_JAVA || strchr(file, '/'))
		return xdup_string(file);
	for (char *dot = package; (dot = strchr(dot, '.')) && strchr(dot + 1, '.'); end = ++dot)
		*dot = '/';
	return xformat("%.*s%s", (int)(end - package), package, file);
}

static FILE *open_source(const struct annotation *annotation, const char *file)
{
	static const char *const roots[] = { "/", "/src/", "/src/main/java/" };
	AUTO_FREE char *path = relative_path(annotation, file);
	FILE *found = NULL;

	for (size_t i = 0; i <= annotation->source_folder_count && !found; i++) {
		const char *folder =
			i < annotation->source_folder_count ? annotation->source_folders[i] : ".";

		if (i == annotation->source_folder_count && path[0] == '/')
			found = open_regular("", "", path);
		/* The tree may have been built elsewhere: try ever shorter ends of the path. */
		for (const char *tail = path; tail && *tail && !found;
		     tail = strchr(tail + 1, '/')) {
			for (size_t root = 0; root < ARRAY_SIZE(roots) && !found; root++)
				found = open_regular(folder, roots[root], tail);
		}
	}
	return found;
}

static char *plain_line(const char *line)
{
	AUTO_VEC VEC(char) text = { 0 };

	line += text_mark_size(line, strlen(line));
	for (; *line && *line != '\r' && *line != '\n' && text.count < 400; line++) {
		do
			vec_push(&text, *line == '\t' ? ' ' : *line);
		while (*line == '\t' && text.count % TAB_WIDTH);
	}
	return xdup(text.items, text.count);
}

static void read_source(const struct annotation *annotation, const char *file, u64 last,
			line_list *lines)
{
	AUTO_FCLOSE FILE *source = open_source(annotation, file);
	AUTO_FREE char *line = NULL;
	size_t capacity = 0;

	while (source && lines->count < last && getline(&line, &capacity, source) > 0)
		vec_push(lines, plain_line(line));
}

static void print_row(FILE *out, const struct annotation *annotation, const struct row *row,
		      const line_list *lines)
{
	const char *text =
		row->line && row->line <= lines->count ? lines->items[row->line - 1] : "";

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
static void print_between(FILE *out, const struct annotation *annotation, const line_list *lines,
			  u64 shown, u64 next)
{
	bool inside = shown && next, skipped = false;

	for (u64 line = shown + 1; line <= lines->count && (!next || line < next); line++) {
		bool near = (shown && line - shown <= CONTEXT_LINES) ||
			    (next && next - line <= CONTEXT_LINES);

		if (near || (inside && annotation->everything))
			print_row(out, annotation, &(struct row){ .line = line }, lines);
		else if (inside && !skipped)
			fprintf(out, "%20s\n", "...");
		skipped |= !near;
	}
}

static void print_file(FILE *out, const struct annotation *annotation, const struct row *rows,
		       size_t count)
{
	AUTO_VEC line_list lines = { 0 };
	u32 shown = 0;

	if (rows->file[0])
		read_source(annotation, rows->file, (u64)rows[count - 1].line + CONTEXT_LINES,
			    &lines);
	fputc('\n', out);
	if (!rows->file[0])
		fputs("No source file is known; for native code, build with -g or install its debug file.\n",
		      out);
	else
		annotation_print_text(out, "%s%s", rows->file,
				      lines.count ? ""
						  : " (not found; name its folder with --source)");
	fprintf(out, "%6s %6s %6s\n", "TOTAL", "SELF", "LINE");
	for (const struct row *row = rows; row < rows + count; row++) {
		if (row->line)
			print_between(out, annotation, &lines, shown, row->line);
		print_row(out, annotation, row, &lines);
		shown = row->line;
	}
	if (shown)
		print_between(out, annotation, &lines, shown, 0);
	vec_for_each(line, &lines)
		free(*line);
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
