#include "export/place.h"

#include <xxhash.h>

#include "base/cleanup.h"
#include "base/text.h"

/* Each file that includes a header may reach it by another path, so only its name counts. */
static const char *native_source(const char *path)
{
	const char *name = basename(path), *ending = strrchr(name, '.');

	return !ending || ending[1] == 'h' || strcmp(ending, ".tcc") == 0 ? name : path;
}

struct place place_of(const struct symbol *frame)
{
	const char *file = frame->file ?: "", *module = frame->module ?: "";
	struct place place = { .name = *frame->name ? frame->name : "[unknown]",
			       .path = module,
			       .language = frame->language,
			       .depth = 1 };

	if (frame->first_file && *frame->first_file)
		file = frame->first_file;
	if (*file && frame->first_line) {
		place.path = frame->language == LANGUAGE_NATIVE ? native_source(file) : file;
		place.line = frame->first_line;
		place.detail = frame->first_column;
	} else if (frame->language == LANGUAGE_NATIVE) {
		place.detail = frame->entry;
	} else if (frame->language == LANGUAGE_JIT || frame->language == LANGUAGE_NONE) {
		/* A jitdump's file is that of the instruction, which may be inlined from anywhere.
		 */
		place.path = "";
	} else if (*file) {
		place.path = file;
	} else { /* a script with no name, as from eval() */
		place.line = frame->first_line;
		place.detail = frame->first_column;
	}
	return place;
}

u64 place_hash(const struct symbol *frame, u64 seed)
{
	struct place place = place_of(frame);

	seed = XXH3_64bits_withSeed(place.name, strlen(place.name), seed + place_position(&place));
	return XXH3_64bits_withSeed(place.path, strlen(place.path), seed);
}

/* A slash sorts first, so that the paths which share whole parts at their ends stay together. */
static int compare_from_end(const char *a, const char *b)
{
	size_t i = strlen(a), j = strlen(b);

	for (; i && j; i--, j--) {
		if (a[i - 1] != b[j - 1])
			return COMPARE(b[j - 1] == '/', a[i - 1] == '/')
				       ?: COMPARE(a[i - 1], b[j - 1]);
	}
	return COMPARE(i, j);
}

int place_compare(const struct place *a, const struct place *b)
{
	return strcmp(a->name, b->name) ?: compare_from_end(a->path, b->path) ?:
	       COMPARE(a->language, b->language) ?: COMPARE(a->run, b->run) ?:
	       COMPARE(place_position(a), place_position(b));
}

u32 paths_common_end(const char *a, const char *b)
{
	size_t i = strlen(a), j = strlen(b);
	u32 parts = 0;

	for (; i && j && a[i - 1] == b[j - 1]; i--, j--)
		parts += a[i - 1] == '/';
	return parts + ((!i && (!j || b[j - 1] == '/')) || (!j && a[i - 1] == '/'));
}

/* Every package has a file of such a name, so it says nothing without its folder. */
static bool is_usual_name(const char *name)
{
	static const char *const names[] = { "__init__.py", "__main__.py", "index.js", "mod.rs" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		if (strcmp(name, names[i]) == 0)
			return true;
	}
	return false;
}

static const char *path_end(const char *path, u32 parts)
{
	const char *at = path + strlen(path);

	if (starts_with(path, "node:"))
		return path;
	parts = MAX(parts, 1U + is_usual_name(basename(path)));
	while (at > path && (at[-1] != '/' || --parts))
		at--;
	return at;
}

char *place_label(const struct place *place, enum place_precision precision)
{
	const char *name = place->name, *path = path_end(place->path, place->depth);

	/* The name of a function with no symbol is its place already. */
	if (!*path || (starts_with(name, path) && starts_with(name + strlen(path), "+0x")))
		return xdup_string(name);
	/* A function with no name of its own, such as <lambda>, is known by its line. */
	if (name[0] == '<' && strcmp(name, "<module>") != 0)
		precision = MAX(precision, PLACE_LINE);
	if (precision == PLACE_DETAIL && place->line && place->detail)
		return xformat("%s (%s:%u:%u)", name, path, place->line, place->detail);
	if (precision != PLACE_FILE && place->line)
		return xformat("%s (%s:%u)", name, path, place->line);
	if (precision == PLACE_DETAIL && place->detail)
		return xformat("%s (%s+0x%x)", name, path, place->detail);
	return xformat("%s (%s)", name, path);
}

static bool is_label_of(const char *label, struct place place)
{
	u32 parts = paths_common_end(place.path, place.path);

	for (place.depth = 1; place.depth <= parts; place.depth++) {
		for (enum place_precision precision = 0; precision <= PLACE_DETAIL; precision++) {
			AUTO_FREE char *text = place_label(&place, precision);

			if (strcmp(text, label) == 0)
				return true;
		}
	}
	return false;
}

bool frame_has_label(const struct symbol *frame, const char *label)
{
	struct place line = { .name = frame->name, .path = frame->file, .line = frame->line };

	return starts_with(label, frame->name) && starts_with(label + strlen(frame->name), " (") &&
	       (is_label_of(label, place_of(frame)) || is_label_of(label, line));
}
