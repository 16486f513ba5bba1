#include "engine/scope.h"

#include <stdio.h>

#include "base/cleanup.h"
#include "os/process_list.h"

void scope_deinit(struct scope *scope)
{
	vec_free(&scope->pids);
	vec_free(&scope->numbered);
	free(scope->typed);
}

void scope_add_name(struct scope *scope, const char *name, const pid_list *pids)
{
	AUTO_FREE char *before = scope->typed;

	scope->typed = before ? xformat("%s,%s", before, name) : xdup_string(name);
	vec_for_each(pid, pids) {
		if (!pid_list_has(&scope->pids, *pid))
			vec_push(&scope->pids, *pid);
	}
}

void scope_add_pid(struct scope *scope, pid_t pid)
{
	AUTO_FREE char *word = xformat("%d", pid);

	scope_add_name(scope, word, &(pid_list){ .items = &pid, .count = 1 });
	vec_push(&scope->numbered, pid);
}

bool scope_has_lost(const struct scope *scope, pid_t pid)
{
	struct process_entry process;

	return !pid_list_has(&scope->numbered, pid) &&
	       (process_entry_read(pid, &process) || process.has_ended);
}

void scope_list_processes(const struct scope *scope, pid_list *out)
{
	AUTO_VEC process_list descendants = { 0 };
	AUTO_VEC pid_list processes = { 0 };

	vec_for_each(pid, &scope->pids) {
		struct proc_status status = { .tgid = *pid };

		/* A thread's id stands for its process. */
		proc_read_status(*pid, &status);
		if (!scope_has_lost(scope, *pid) && !pid_list_has(&processes, status.tgid))
			vec_push(&processes, status.tgid);
	}
	if (scope->children)
		process_list_descendants(&processes, &descendants);
	vec_for_each(pid, &processes)
		vec_push(out, *pid);
	vec_for_each(process, &descendants)
		vec_push(out, process->pid);
}

int scope_each_process(const struct scope *scope, int (*visit)(void *arg, pid_t pid), void *arg)
{
	AUTO_VEC pid_list pids = { 0 };
	int first_err = 0;

	scope_list_processes(scope, &pids);
	vec_for_each(pid, &pids) {
		int err = scope_has_lost(scope, *pid) ? 0 : visit(arg, *pid);

		if (err && !first_err && !scope_has_lost(scope, *pid))
			first_err = err;
	}
	return first_err;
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
	if (scope->kind == SCOPE_PIDS)
		fprintf(out, "-p %s%s", scope->typed, scope->children ? " --children" : "");
	for (char *const *word = scope->command; word && *word; word++)
		fprintf(out, "%s%s", word == scope->command ? "" : " ", *word);
	if (scope->kind >= SCOPE_CGROUP && scope->kind <= SCOPE_POD)
		fprintf(out, "%s %s", options[scope->kind], scope->name);
	if (scope->kind == SCOPE_ALL)
		fputs("-a", out);
	fclose(out);
	return text;
}
