#include "script/bundled.h"

#include "base/embed.h"
#include "base/util.h"

/* A name and a text for each script, each ended by a NUL. An empty name ends the list. */
EMBED_TEXT(bundled_scripts, "scripts.bin");

static const char *next_string(const char *text)
{
	return text + strlen(text) + 1;
}

const char *bundled_script_name(size_t index)
{
	const char *name = bundled_scripts;

	for (; *name && index; index--)
		name = next_string(next_string(name));
	return *name ? name : NULL;
}

const char *bundled_script_text(const char *name)
{
	const char *each;

	for (size_t i = 0; (each = bundled_script_name(i)); i++) {
		if (strcmp(each, name) == 0)
			return next_string(each);
	}
	return NULL;
}

/* A script begins with a comment that says what it shows, and "// Usage: NAME.bt ARGUMENTS". */
void bundled_scripts_print(FILE *out)
{
	const char *name;

	for (size_t i = 0; (name = bundled_script_name(i)); i++) {
		const char *summary = strstr(next_string(name), "// ") + strlen("// ");
		const char *arguments = strstr(summary, ".bt ") + strlen(".bt ");

		fprintf(out, "%s %.*s\n    %.*s\n", name, (int)strcspn(arguments, "\n"), arguments,
			(int)strcspn(summary, "\n"), summary);
	}
}
