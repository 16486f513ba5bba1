#include "export/layers.h"

#include <fnmatch.h>
#include <strings.h>

#include "base/cleanup.h"
#include "base/util.h"

/* A recording keeps only the path of a frame's object, so a VM is known by its file's name. */
static bool is_runtime_file(const char *path)
{
	static const char *const files[] = {
		"python",	 "python[23]*", "libpython[23]*",
		"node",		 "nodejs",	"libnode.so*",
		"ruby",		 "ruby[1-9]*",	"libruby*",
		"java",		 "libjvm.so",	"libjli.so",
		"libj9*.so",	 "libart.so*",	"libart-compiler.so",
		"libartbase.so", "V8",
	};
	const char *name = basename(path);

	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		if (name[0] == files[i][0] && !fnmatch(files[i], name, 0))
			return true;
	}
	return false;
}

unsigned frame_layers(const struct symbol *frame)
{
	if (frame->language == LANGUAGE_NONE || frame->flags & SYMBOL_TRUNCATED)
		return 0;
	if (frame->language == LANGUAGE_KERNEL)
		return LAYER_KERNEL;
	if (frame->language == LANGUAGE_NATIVE)
		return LAYER_NATIVE | (is_runtime_file(frame->module ?: "") ? LAYER_RUNTIME : 0);
	/* Perf maps give no tiers, and do not tell a program's functions from stubs. */
	return frame->language != LANGUAGE_JIT && frame->tier == TIER_NONE
		       ? LAYER_NATIVE | LAYER_RUNTIME
		       : 0;
}

static const char *const names[] = { "kernel", "native", "runtime" }; /* by bit */

char *layers_text(unsigned layers)
{
	char *text = xdup_string("");

	for (size_t bit = 0; bit < ARRAY_SIZE(names); bit++) {
		AUTO_FREE char *before = layers & 1U << bit ? text : NULL;

		if (before)
			text = xformat("%s%s%s", before, *before ? "," : "", names[bit]);
	}
	return text;
}

bool layers_from_text(const char *list, unsigned *layers)
{
	AUTO_FREE char *copy = xdup_string(list);
	unsigned found = 0;
	char *rest;

	for (char *word = strtok_r(copy, ", ", &rest); word; word = strtok_r(NULL, ", ", &rest)) {
		size_t bit = 0;

		while (bit < ARRAY_SIZE(names) && strcasecmp(word, names[bit]) != 0)
			bit++;
		if (bit == ARRAY_SIZE(names))
			return false;
		found |= 1U << bit;
	}
	*layers |= found;
	return found;
}
