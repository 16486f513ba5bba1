#include "script/shell.h"

#include <errno.h>
#include <stdio.h>

#include "base/log.h"
#include "os/files.h"
#include "script/check.h"
#include "script/format.h"

#define OUTPUT_LIMIT (64 << 20)

bool shell_distrusts(const struct format_piece *piece, const struct node *value)
{
	return strchr("scr", piece->conversion) && !node_literal(value);
}

void shell_check(struct script *script, const struct action *action)
{
	static const char *const evaluators[] = {
		"eval ", "sh -c", "$((", "ssh ", "su -c", "trap "
	};
	const struct node *value = action->values;
	const char *met = NULL;

	for (const struct format_piece *piece = action->format; piece; piece = piece->next) {
		const char *own = piece->conversion ? node_literal(value) : piece->text;

		for (size_t i = 0; own && i < ARRAY_SIZE(evaluators); i++)
			met = strstr(own, evaluators[i]) ? evaluators[i] : met;
		if (!piece->conversion)
			continue;
		if (met && shell_distrusts(piece, value))
			script_fail(
				script, value->position,
				"after '%s' a shell would run this text as code; "
				"put the command into a file, and give it the text as an argument",
				met);
		value = value->next;
	}
}

/* The quote that is open at the end of `text`, or 0. Inside $( ) the quotes start anew. */
static char open_quote(const char *text)
{
	AUTO_VEC VEC(char) outer = { 0 };
	char quote = 0;

	for (; *text; text++) {
		if (quote == '\'') {
			quote = *text == '\'' ? 0 : quote;
		} else if (*text == '\\' && text[1]) {
			text++;
		} else if (starts_with(text, "$(")) {
			vec_push(&outer, quote);
			quote = 0;
		} else if (*text == ')' && !quote && outer.count) {
			quote = outer.items[--outer.count];
		} else if (*text == '"' || (*text == '\'' && !quote)) {
			quote = quote ? 0 : *text;
		}
	}
	return quote;
}

void shell_add(struct shell_command *command, const char *text, bool is_distrusted)
{
	if (!is_distrusted) {
		xappend(&command->text, text);
		return;
	}

	u32 number = ++command->variable_count;
	char quote = open_quote(command->text ?: "");
	AUTO_FREE char *name = xformat("unspool_%u='", number);
	AUTO_FREE char *reference = xformat(quote == '"'    ? "${unspool_%u}"
					    : quote == '\'' ? "'\"${unspool_%u}\"'"
							    : "\"${unspool_%u}\"",
					    number);

	xappend(&command->assignments, name);
	for (; *text; text++)
		xappend(&command->assignments, *text == '\'' ? "'\\''" : (char[]){ *text, 0 });
	xappend(&command->assignments, "'\n");
	xappend(&command->text, reference);
}

char *shell_run(const struct shell_command *command)
{
	AUTO_FREE char *line = xformat("%s%s", command->assignments ?: "", command->text ?: "");
	FILE *pipe =
		popen(line, "re"); // NOLINT(cert-env33-c): running a shell is what was asked for
	char *output = NULL;
	int error = pipe ? file_read_all(fileno(pipe), OUTPUT_LIMIT, &output, NULL) : -errno;

	if (pipe)
		pclose(pipe);
	if (error)
		log_warning("system() failed: %s", strerror(-error));
	return output ?: xdup_string("");
}

void shell_command_deinit(struct shell_command *command)
{
	free(command->assignments);
	free(command->text);
}
