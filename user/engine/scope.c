#include "engine/scope.h"

#include <stdio.h>

void scope_deinit(struct scope *scope)
{
	vec_free(&scope->pids);
}

char *scope_text(const struct scope *scope)
{
	static const char *const options[] = {
		[SCOPE_CGROUP] = "--cgroup",
		[SCOPE_CONTAINER] = "--container",
		[SCOPE_POD] = "--pod",
	};
	char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	if (!out)
		return xdup_string("");
	vec_for_each(pid, &scope->pids)
		fprintf(out, "%s%d", pid == scope->pids.items ? "-p " : ",", *pid);
	for (char *const *word = scope->command; word && *word; word++)
		fprintf(out, "%s%s", word == scope->command ? "" : " ", *word);
	if (scope->kind >= SCOPE_CGROUP && scope->kind <= SCOPE_POD)
		fprintf(out, "%s %s", options[scope->kind], scope->name);
	if (scope->kind == SCOPE_ALL)
		fputs("-a", out);
	fclose(out);
	return text;
}
