/*
 * LogCompilation's XML. A log may be cut off anywhere, and threads can tear each other's lines, so
 * expat gets one line at a time and starts again after a bad one. Only opening tags matter.
 */
#include "profile/jit_log.h"

#include <ctype.h>
#include <errno.h>
#include <expat.h>

#define INLINING_DEPTH_LIMIT 256
#define TRAP_KINDS_LIMIT 256
#define THREAD_FILE_LIMIT 256

struct reader {
	struct jit_log *log;
	XML_Parser parser;
	VEC(char) text;
	struct compilation *printed; /* whose assembly the text is */

	/* A task names each class and method once, and then refers to it by a number. */
	struct compilation *task;
	struct hashmap names;
	u64 callers[INLINING_DEPTH_LIMIT];
	size_t depth;
	u64 callee;
	u32 bytecode;

	struct compilation *trapped; /* its trap waits for the <jvms> that says where */
	char *trap_reason;
};

static const char *attribute(const char **attributes, const char *name)
{
	for (; *attributes; attributes += 2) {
		if (strcmp(attributes[0], name) == 0)
			return attributes[1];
	}
	return "";
}

static u64 number(const char **attributes, const char *name)
{
	return strtoull(attribute(attributes, name), NULL, 0);
}

/* "java/util/HashMap get (Ljava/lang/Object;)V" becomes "java.util.HashMap.get". */
static char *dotted(const char *text)
{
	char *name = xdup_string(text), *signature = strstr(name, " (");

	if (signature)
		*signature = 0;
	for (char *at = name; (at = strpbrk(at, "/ "));)
		*at = '.';
	return name;
}

static struct compilation *compilation_of(struct reader *reader, const char **attributes)
{
	return jit_log_compilation(reader->log, number(attributes, "compile_id"));
}

static void claim_printed(struct reader *reader, struct compilation *compilation, u64 address)
{
	struct compilation *printed = reader->printed;

	if (!printed || printed->id != JIT_LOG_UNCLAIMED || printed == compilation ||
	    printed->start != address)
		return;
	compilation->frame_size = printed->frame_size;
	vec_for_each(line, &printed->lines)
		vec_push(&compilation->lines, *line);
	reader->printed = NULL;
}

static void on_nmethod(struct reader *reader, const char **attributes)
{
	struct compilation *compilation = compilation_of(reader, attributes);
	u64 end = number(attributes, "stub_offset") ?: number(attributes, "size");
	const char *compiler = attribute(attributes, "compiler");

	claim_printed(reader, compilation, number(attributes, "address"));
	free(compilation->method);
	compilation->method = dotted(attribute(attributes, "method"));
	memset(compilation->compiler, 0, sizeof(compilation->compiler));
	for (size_t i = 0; compiler[i] && i + 1 < sizeof(compilation->compiler); i++)
		compilation->compiler[i] = (char)tolower((u8)compiler[i]);
	compilation->level = number(attributes, "level");
	/* Without tiers, the log has no levels. */
	if (!compilation->level && strcmp(compilation->compiler, "c2") == 0)
		compilation->level = 4;
	compilation->on_stack = strcmp(attribute(attributes, "compile_kind"), "osr") == 0;
	compilation->start = number(attributes, "entry");
	end += number(attributes, "address");
	compilation->size = end > compilation->start ? end - compilation->start : 0;
}

static void on_task(struct reader *reader, const char **attributes)
{
	reader->task = compilation_of(reader, attributes);
	reader->depth = 0;
	hashmap_deinit_and_free(&reader->names);
}

static const char *name_of(const struct reader *reader, u64 id)
{
	return hashmap_get(&reader->names, id) ?: "?";
}

static void define(struct reader *reader, const char **attributes, char *name)
{
	struct hashmap_entry *entry = hashmap_put(&reader->names, number(attributes, "id"));

	free(entry->pointer);
	entry->pointer = name;
}

static void on_class(struct reader *reader, const char **attributes)
{
	define(reader, attributes, dotted(attribute(attributes, "name")));
}

static void on_method(struct reader *reader, const char **attributes)
{
	define(reader, attributes,
	       xformat("%.2048s.%.2048s", name_of(reader, number(attributes, "holder")),
		       attribute(attributes, "name")));
}

static void on_parse(struct reader *reader, const char **attributes)
{
	if (reader->depth < INLINING_DEPTH_LIMIT)
		reader->callers[reader->depth++] = number(attributes, "method");
}

static void on_parse_done(struct reader *reader, const char **attributes UNUSED)
{
	reader->depth -= reader->depth > 0;
}

static void on_bytecode(struct reader *reader, const char **attributes)
{
	reader->bytecode = number(attributes, "bci");
}

static void on_call(struct reader *reader, const char **attributes)
{
	reader->callee = number(attributes, "method");
}

static void on_inline_fail(struct reader *reader, const char **attributes)
{
	u64 caller = reader->depth ? reader->callers[reader->depth - 1] : 0;

	if (reader->task)
		vec_push(&reader->task->refused,
			 { xdup_string(name_of(reader, caller)),
			   xdup_string(name_of(reader, reader->callee)),
			   xdup_string(attribute(attributes, "reason")), reader->bytecode });
}

/* One with no thread is only a trap that the compiler planted. */
static void on_trap(struct reader *reader, const char **attributes)
{
	if (!*attribute(attributes, "thread"))
		return;
	reader->trapped = compilation_of(reader, attributes);
	free(reader->trap_reason);
	reader->trap_reason = xdup_string(
		*attribute(attributes, "reason") ? attribute(attributes, "reason") : "invalidated");
}

static void on_trap_frame(struct reader *reader, const char **attributes)
{
	struct compilation *compilation = TAKE(reader->trapped);
	AUTO_FREE char *method = dotted(attribute(attributes, "method"));
	u32 bytecode = number(attributes, "bci");

	if (!compilation)
		return;
	vec_for_each(trap, &compilation->traps) {
		if (trap->bytecode == bytecode && strcmp(trap->method, method) == 0 &&
		    strcmp(trap->reason, reader->trap_reason) == 0) {
			trap->count++;
			return;
		}
	}
	if (compilation->traps.count < TRAP_KINDS_LIMIT)
		vec_push(&compilation->traps,
			 { TAKE(reader->trap_reason), TAKE(method), bytecode, 1 });
}

static void on_not_entrant(struct reader *reader, const char **attributes)
{
	compilation_of(reader, attributes)->discarded = true;
}

static void on_assembly(struct reader *reader, const char **attributes)
{
	reader->printed =
		*attribute(attributes, "compile_id") ? compilation_of(reader, attributes) : NULL;
}

static void on_thread_file(struct reader *reader, const char **attributes)
{
	if (reader->log->thread_files.count < THREAD_FILE_LIMIT)
		vec_push(&reader->log->thread_files,
			 xdup_string(attribute(attributes, "filename")));
}

static void on_done(struct reader *reader, const char **attributes UNUSED)
{
	reader->log->finished = true;
}

static void on_element(void *reader, const char *name, const char **attributes)
{
	static const struct {
		const char *name;
		void (*handle)(struct reader *reader, const char **attributes);
	} handlers[] = {
		{ "bc", on_bytecode },
		{ "call", on_call },
		{ "deoptimized", on_trap },
		{ "hotspot_log_done", on_done },
		{ "inline_fail", on_inline_fail },
		{ "jvms", on_trap_frame },
		{ "klass", on_class },
		{ "make_not_entrant", on_not_entrant },
		{ "method", on_method },
		{ "nmethod", on_nmethod },
		{ "opto_assembly", on_assembly },
		{ "parse", on_parse },
		{ "parse_done", on_parse_done },
		{ "print_nmethod", on_assembly },
		{ "task", on_task },
		{ "thread_logfile", on_thread_file },
		{ "uncommon_trap", on_trap },
	};

	for (size_t i = 0; i < ARRAY_SIZE(handlers); i++) {
		if (strcmp(name, handlers[i].name) == 0)
			handlers[i].handle(reader, attributes);
	}
}

static void on_text(void *arg, const char *text, int size)
{
	struct reader *reader = arg;

	memcpy(vec_extend(&reader->text, size), text, size);
}

/* The log's own root may be gone, so lines are read inside one of ours. */
static void restart(struct reader *reader)
{
	static const char root[] = "<lines>";

	XML_ParserReset(reader->parser, "UTF-8");
	XML_SetUserData(reader->parser, reader);
	XML_SetStartElementHandler(reader->parser, on_element);
	XML_SetCharacterDataHandler(reader->parser, on_text);
	XML_Parse(reader->parser, root, sizeof(root) - 1, false);
}

static void add_xml(struct reader *reader, const char *line, u64 line_number, bool whole)
{
	reader->text.count = 0;
	if (starts_with(line, "<?xml"))
		return;
	/* A tag that is left open would swallow the lines after it. */
	if (!XML_Parse(reader->parser, line, (int)strlen(line), false) ||
	    (*line == '<' && !strchr(line, '>') && !strstr(line, "CDATA"))) {
		if (whole && XML_GetErrorCode(reader->parser) != XML_ERROR_TAG_MISMATCH &&
		    !reader->log->bad_lines++)
			reader->log->first_bad_line = line_number;
		restart(reader);
	}
	vec_push(&reader->text, 0);
	jit_log_add_assembly(reader->log, &reader->printed, reader->text.items);
}

static int read_lines(struct reader *reader, FILE *file)
{
	AUTO_FREE char *buffer = xcalloc(JIT_LOG_LINE_LIMIT, 1);
	bool decided = false, is_xml = false;

	for (u64 line_number = 1; fgets(buffer, JIT_LOG_LINE_LIMIT, file); line_number++) {
		char *line = buffer + (starts_with(buffer, "\xef\xbb\xbf") ? 3 : 0);
		bool whole = strchr(line, '\n');

		if (strlen(buffer) == JIT_LOG_LINE_LIMIT - 1)
			return -EFBIG;
		line[strcspn(line, "\r\n")] = 0;
		if (!*line)
			continue;
		is_xml = decided ? is_xml : *line == '<';
		decided = true;
		reader->log->is_xml |= is_xml && jit_log_has_magic(line, strlen(line));
		if (is_xml)
			add_xml(reader, line, line_number, whole);
		else
			jit_log_add_assembly(reader->log, &reader->printed, line);
	}
	return ferror(file) ? -errno : 0;
}

int jit_log_parse(struct jit_log *log, FILE *file)
{
	struct reader reader = { .log = log, .parser = XML_ParserCreate("UTF-8") };
	int err;

	restart(&reader);
	err = read_lines(&reader, file);
	XML_ParserFree(reader.parser);
	hashmap_deinit_and_free(&reader.names);
	vec_free(&reader.text);
	free(reader.trap_reason);
	return err;
}
