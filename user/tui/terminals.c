#include "tui/terminals.h"

#include "base/embed.h"
#include "base/util.h"

/* Lines of "NAME DESCRIPTION". The first is xterm's, which nearly every emulator understands. */
EMBED_TEXT(terminal_lines, "terminals.txt");

bool terminals_find(const char *term, char **name, char **description)
{
	const char *best = terminal_lines, *space;
	size_t matched = 0;

	if (!*term || !strcmp(term, "dumb") || !strcmp(term, "unknown"))
		return false;
	/* A variant's name begins with that of its family, as in "rxvt-unicode". */
	for (const char *line = terminal_lines; *line; line = strchr(line, '\n') + 1) {
		size_t length = strcspn(line, " ");

		if (length > matched && strncmp(term, line, length) == 0) {
			best = line;
			matched = length;
		}
	}
	space = strchr(best, ' ');
	*name = xdup(best, space - best);
	*description = xdup(space + 1, strcspn(space + 1, "\n"));
	return true;
}
