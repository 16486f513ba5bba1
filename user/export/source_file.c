#include "export/source_file.h"

#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text.h"
#include "profile/source.h"

#define TAB_WIDTH 4
#define LINE_WIDTH_LIMIT 400
#define LINE_COUNT_LIMIT (4 << 20)

static char *plain_line(const char *line)
{
	AUTO_VEC VEC(char) text = { 0 };

	for (; *line && *line != '\r' && *line != '\n' && text.count < LINE_WIDTH_LIMIT; line++) {
		do
			vec_push(&text, *line == '\t' ? ' ' : *line);
		while (*line == '\t' && text.count % TAB_WIDTH);
	}
	return xdup(text.items, text.count);
}

static void split_lines(struct source_file *file, const char *text, size_t size)
{
	const char *end = text + size;

	for (text += text_mark_size(text, size);
	     text < end && file->lines.count < LINE_COUNT_LIMIT;) {
		const char *newline = memchr(text, '\n', end - text);

		vec_push(&file->lines, plain_line(text));
		text = newline ? newline + 1 : end;
	}
}

/* The path comes from the recording, so only a regular file is opened. */
static bool read_file(const char *path, struct source_file *file)
{
	AUTO_FCLOSE FILE *stream = NULL;
	AUTO_FREE char *text = NULL;
	struct stat status;
	size_t size;

	if (stat(path, &status) || !S_ISREG(status.st_mode) || !status.st_size ||
	    status.st_size > SOURCE_SIZE_LIMIT)
		return false;
	stream = fopen(path, "re");
	if (!stream)
		return false;
	text = xcalloc(status.st_size + 1, 1);
	size = fread(text, 1, status.st_size, stream);
	*file = (struct source_file){ .path = xdup_string(path),
				      .modified_at = clock_nanoseconds(status.st_mtim),
				      .replaced_at = clock_nanoseconds(status.st_ctim) };
	split_lines(file, text, size);
	file->fingerprint = source_fingerprint(text, size);
	return true;
}

/* Keeps the first file that is found, unless a later one is the right one. True ends the search. */
static bool try_path(struct source_file *file, const char *path, u64 wanted)
{
	struct source_file found;
	bool is_right;

	if (!read_file(path, &found))
		return false;
	is_right = !wanted || found.fingerprint == wanted;
	if (file->path && !is_right) {
		source_file_deinit(&found);
		return false;
	}
	source_file_deinit(file);
	*file = found;
	return is_right;
}

/* The tree may have been built elsewhere, so ever shorter ends of the path are tried. */
static bool try_folder(struct source_file *file, const char *folder,
		       const struct source_search *search)
{
	for (const char *tail = search->path; tail && *tail; tail = strchr(tail + 1, '/')) {
		for (size_t i = 0; i < ARRAY_SIZE(source_roots); i++) {
			AUTO_FREE char *path =
				xformat("%s%s%s", folder, source_roots[i], tail + (*tail == '/'));

			if (try_path(file, path, search->fingerprint))
				return true;
		}
	}
	return false;
}

void source_file_init(struct source_file *file, const struct source_search *search)
{
	*file = (struct source_file){ 0 };
	for (size_t i = 0; i < search->folder_count; i++) {
		if (try_folder(file, search->folders[i], search))
			return;
	}
	/* What the user has pointed to is shown, even if it has changed. */
	if (file->path)
		return;
	if (*search->path != '/' || !try_path(file, search->path, search->fingerprint))
		try_folder(file, ".", search);
}

void source_file_deinit(struct source_file *file)
{
	vec_for_each(line, &file->lines)
		free(*line);
	vec_free(&file->lines);
	free(file->path);
}

const char *source_file_line(const struct source_file *file, u64 line)
{
	return line && line <= file->lines.count ? file->lines.items[line - 1] : "";
}
