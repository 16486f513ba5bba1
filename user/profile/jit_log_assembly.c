/*
 * PrintAssembly's text. Its layouts differ in headings and spacing, and since JDK 13 name no
 * architecture, so this goes only by the lines that all have:
 *
 *   Compiled method (c2)  769  2  %  4  Tiny::sq @ 4 (4 bytes)
 *    main code      [0x00007f9bfc2c7180,0x00007f9bfc2c71d8] = 88
 *     #           [sp+0x20]  (sp of caller)
 *     0x00007f9bfc2c7180: 4881 ec18 | 0000 0048       or an instruction, with a disassembler
 *                       ; - Tiny::sq@0 (line 2)
 */
#include "profile/jit_log.h"

#include <ctype.h>

#include "arch/disassembly.h"

static struct compilation *begin_method(struct jit_log *log, const char *line)
{
	AUTO_FREE char *copy = xdup_string(line);
	struct compilation found = { 0 }, *compilation;
	char *rest = copy, *word, *scope = NULL;
	int numbers = 0;

	sscanf(line, "(%7[^)]", found.compiler);
	while ((word = strsep(&rest, " ")) && !(scope = strstr(word, "::"))) {
		found.on_stack |= *word == '%';
		if (!isdigit((u8)*word))
			continue;
		/* The time, the id, and with tiers the level. */
		if (++numbers == 2)
			found.id = strtoull(word, NULL, 10);
		else if (numbers == 3)
			found.level = strtoul(word, NULL, 10);
	}
	if (!scope || numbers < 2)
		return NULL;
	compilation = jit_log_compilation(log, found.id);
	if (!compilation->method) {
		compilation->method = xformat("%.*s.%s", (int)(scope - word), word, scope + 2);
		compilation->level = found.level;
		compilation->on_stack = found.on_stack;
		memcpy(compilation->compiler, found.compiler, sizeof(found.compiler));
	}
	compilation->code.count = compilation->lines.count = 0;
	return compilation;
}

/* Whether "Compiled method" has just named it, and none of its code has come yet. */
static bool is_headed(const struct compilation *compilation)
{
	return compilation && compilation->method && !compilation->lines.count;
}

static struct compilation *begin_unclaimed(struct jit_log *log, const char *address)
{
	struct compilation *compilation = jit_log_compilation(log, JIT_LOG_UNCLAIMED);

	compilation->start = strtoull(address, NULL, 16);
	compilation->size = JIT_LOG_CODE_LIMIT;
	compilation->code.count = compilation->lines.count = compilation->frame_size = 0;
	return compilation;
}

/* Groups of two or four digits. A mnemonic such as "add" or "dec" is never one. */
static void add_hexadecimal(struct compilation *compilation, u64 address, const char *text)
{
	if (address != compilation->start + compilation->code.count)
		return;
	while (compilation->code.count < MIN(compilation->size, JIT_LOG_CODE_LIMIT)) {
		size_t digits;

		text += strspn(text, " |");
		digits = strspn(text, "0123456789abcdef");
		if ((digits != 2 && digits != 4) || (text[digits] && text[digits] != ' '))
			return;
		for (; digits; digits -= 2, text += 2)
			vec_push(&compilation->code,
				 strtoul((char[]){ text[0], text[1], 0 }, NULL, 16));
	}
}

/* Each comment lists the inlined methods first, so its last line is the method's own. */
static void add_position(struct compilation *compilation, const char *line)
{
	const char *number = strstr(line, "(line ");

	if (number && strstr(line, "; - ") && compilation->lines.count)
		compilation->lines.items[compilation->lines.count - 1].line =
			strtoul(number + strlen("(line "), NULL, 10);
}

static void add_address(struct compilation *compilation, const char *line)
{
	char *rest;
	u64 address = strtoull(line, &rest, 16);

	if (*rest != ':' || address - compilation->start > compilation->size)
		return;
	if (compilation->lines.count &&
	    !compilation->lines.items[compilation->lines.count - 1].line)
		compilation->lines.count--;
	vec_push(&compilation->lines, { address, 0 });
	add_hexadecimal(compilation, address, rest + 1);
}

void jit_log_add_assembly(struct jit_log *log, struct compilation **current, const char *line)
{
	struct compilation *compilation = *current;
	const char *found;
	char *end;

	line += strspn(line, " \t");
	if ((found = strstr(line, "Compiled method (")))
		*current = begin_method(log, found + strlen("Compiled method "));
	else if ((found = strstr(line, "Decoding compiled method ")))
		*current =
			is_headed(compilation)
				? compilation
				: begin_unclaimed(log, found + strlen("Decoding compiled method "));
	if (found || !compilation)
		return;
	if (starts_with(line, "main code") && (found = strchr(line, '['))) {
		compilation->start = strtoull(found + 1, &end, 16);
		compilation->size = *end ? strtoull(end + 1, NULL, 16) - compilation->start : 0;
	} else if (strstr(line, "(sp of caller)") && (found = strstr(line, "[sp+"))) {
		compilation->frame_size = strtoul(found + strlen("[sp+"), NULL, 16);
	} else if (opto_frame_size(line)) {
		compilation->frame_size = compilation->frame_size ?: opto_frame_size(line);
	} else if (starts_with(line, "0x")) {
		add_address(compilation, line);
	}
	add_position(compilation, line);
}
