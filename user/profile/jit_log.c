/* The log as a whole: its files, and its compilations by id. */
#include "profile/jit_log.h"

#include <errno.h>
#include <regex.h>
#include <sys/stat.h>

#include "base/log.h"
#include "base/text.h"

#define HEAD_SIZE 4096

bool jit_log_has_magic(const void *start, size_t size)
{
	static const char *const marks[] = { "<hotspot_log", "<start_compile_thread",
					     "Compiled method (", "-compiled nmethod ==" };

	for (size_t i = 0; i < ARRAY_SIZE(marks); i++) {
		if (memmem(start, size, marks[i], strlen(marks[i])))
			return true;
	}
	return false;
}

/*
 * PrintCompilation's lines start with two numbers, so each would pass for a perf map's. Some
 * releases pad the first with spaces, and others do not.
 */
static bool lists_compilations(const char *text)
{
	regex_t line;
	bool found;

	if (regcomp(&line, "^ *[0-9]{1,8} +[0-9]+ .*::.* \\([0-9]+ bytes\\)",
		    REG_EXTENDED | REG_NEWLINE | REG_NOSUB))
		return false;
	found = !regexec(&line, text, 0, NULL, 0);
	regfree(&line);
	return found;
}

/* A name in a perf map may be any text, so past the head only a line's start counts. */
bool jit_log_matches(const void *start, size_t size)
{
	static const char code_range[] = "\n main code ";
	char head[HEAD_SIZE + 1] = "";

	memcpy(head, start, MIN(size, HEAD_SIZE));
	return jit_log_has_magic(head, HEAD_SIZE) || lists_compilations(head) ||
	       memmem(start, size, code_range, strlen(code_range));
}

struct compilation *jit_log_compilation(struct jit_log *log, u64 id)
{
	struct hashmap_entry *entry = hashmap_put(&log->by_id, id);

	if (!entry->pointer) {
		entry->pointer =
			xdup(&(struct compilation){ .id = id }, sizeof(struct compilation));
		vec_push(&log->compilations, entry->pointer);
	}
	return entry->pointer;
}

static void compilation_destroy(struct compilation *compilation)
{
	vec_for_each(call, &compilation->refused) {
		free(call->caller);
		free(call->callee);
		free(call->reason);
	}
	vec_for_each(trap, &compilation->traps) {
		free(trap->reason);
		free(trap->method);
	}
	vec_free(&compilation->refused);
	vec_free(&compilation->traps);
	vec_free(&compilation->lines);
	vec_free(&compilation->code);
	free(compilation->method);
	free(compilation);
}

void jit_log_destroy(struct jit_log *log)
{
	vec_for_each(compilation, &log->compilations)
		compilation_destroy(*compilation);
	vec_for_each(path, &log->thread_files)
		free(*path);
	vec_free(&log->compilations);
	vec_free(&log->thread_files);
	hashmap_deinit(&log->by_id);
	free(log);
}

/* Inlining decisions join the main log only when the JVM ends. Returns how many were found. */
static size_t read_thread_files(struct jit_log *log)
{
	size_t named = log->thread_files.count, found = 0;

	for (size_t i = 0; i < named; i++) {
		const char *path = log->thread_files.items[i];
		struct stat status;

		if (!starts_with(basename(path), "hs_c") || lstat(path, &status) ||
		    !S_ISREG(status.st_mode))
			continue;

		AUTO_FCLOSE FILE *file = fopen(path, "re");

		found += file && jit_log_parse(log, file) == 0;
	}
	return found;
}

int jit_log_read(const char *path, struct jit_log **out)
{
	AUTO(jit_log) struct jit_log *log = xcalloc(1, sizeof(*log));
	AUTO_FCLOSE FILE *file = fopen(path, "re");
	int err = file ? jit_log_parse(log, file) : -errno;

	if (err == -EFBIG)
		return log_failure(err, "%s has a line of over 1 MiB, so it is no log of HotSpot's",
				   path);
	if (err)
		return log_failure(err, "cannot read %s: %s", path, strerror(-err));
	if (!log->is_xml && !log->compilations.count)
		return log_failure(
			-EBADMSG,
			"%s is no log of HotSpot's in UTF-8; run java with -XX:+UnlockDiagnosticVMOptions -XX:+LogCompilation",
			path);
	if (log->bad_lines)
		log_warning("%s: skipped %llu lines that are not XML, the first at line %llu", path,
			    log->bad_lines, log->first_bad_line);
	if (log->is_xml && !log->finished)
		log_warning(
			"%s is cut off, as the log of a running or killed JVM is; inlining decisions %s",
			path,
			read_thread_files(log) ? "come from its compilers' own files"
					       : "may be missing");
	*out = TAKE(log);
	return 0;
}

char *compilation_summary(const struct compilation *compilation)
{
	char frame[32] = "";

	if (compilation->frame_size)
		snprintf(frame, sizeof(frame), ", %u-byte frame", compilation->frame_size);
	return text_sanitize(xformat("compilation %llu, %s, level %u%s%s%s", compilation->id,
				     compilation->compiler[0] ? compilation->compiler : "wrapper",
				     compilation->level,
				     compilation->on_stack ? ", on-stack replacement" : "", frame,
				     compilation->discarded ? ", discarded" : ""));
}

void compilation_print_traps(FILE *out, const char *indent, const struct compilation *compilation)
{
	vec_for_each(trap, &compilation->traps) {
		AUTO_FREE char *line = xformat("deoptimised %llu time%s: %s in %s at bytecode %u",
					       trap->count, trap->count == 1 ? "" : "s",
					       trap->reason, trap->method, trap->bytecode);

		fprintf(out, "%s%s\n", indent, text_sanitize(line));
	}
}

void refused_call_print(FILE *out, const char *indent, const struct refused_call *call,
			const char *remark)
{
	AUTO_FREE char *line = xformat("not inlined: %s into %s at bytecode %u: %s", call->callee,
				       call->caller, call->bytecode, call->reason);

	fprintf(out, "%s%s%s\n", indent, text_sanitize(line), remark);
}
