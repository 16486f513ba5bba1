#include "os/kallsyms.h"

#include "base/cleanup.h"
#include "base/text.h"
#include "os/files.h"

/* No function is this long, so an address that is further on lies in code that came later. */
#define FUNCTION_SIZE_LIMIT (256 << 10)
#define FILE_SIZE_LIMIT (256 << 20)

void kallsyms_deinit(struct kallsyms *symbols)
{
	vec_free(&symbols->sorted);
	vec_free(&symbols->text);
}

static u32 add_text(struct kallsyms *symbols, const char *text, size_t size)
{
	u32 at = symbols->text.count;

	memcpy(vec_extend(&symbols->text, size + 1), text, size);
	return at;
}

/* A line is "ADDRESS TYPE NAME", and for a module "\t[MODULE]". */
static void add_line(struct kallsyms *symbols, const char *line)
{
	char *rest;
	struct kernel_symbol symbol = { .address = strtoull(line, &rest, 16) };
	const char *name = rest + 3, *module;

	/* Padding before a function has a symbol, and so has the start of a module's code: `$x`. */
	if (!symbol.address || strnlen(rest, 4) < 4 || !strchr("tTwW", rest[1]) ||
	    starts_with(name, "__pfx_") || name[0] == '$')
		return;
	if (strcmp(name, "_stext\n") == 0)
		symbols->core_start = symbol.address;
	else if (strcmp(name, "_etext\n") == 0)
		symbols->core_end = symbol.address;
	/* Compilers add suffixes such as ".isra.0" and ".cold" to the parts of a function. */
	symbol.name = add_text(symbols, name, 1 + strcspn(name + 1, ".\t\n"));
	module = strchr(name, '[');
	if (module)
		symbol.module = add_text(symbols, module, strcspn(module, "\n"));
	vec_push(&symbols->sorted, symbol);
}

static bool is_sorted(const struct kallsyms *symbols)
{
	for (size_t i = 1; i < symbols->sorted.count; i++) {
		if (symbols->sorted.items[i].address < symbols->sorted.items[i - 1].address)
			return false;
	}
	return true;
}

void kallsyms_read(struct kallsyms *symbols)
{
	AUTO_FCLOSE FILE *file = fopen("/proc/kallsyms", "re");
	AUTO_FREE char *line = NULL;
	size_t capacity = 0;

	add_text(symbols, "", 0);
	while (file && getline(&line, &capacity, file) > 0)
		add_line(symbols, line);
	if (!is_sorted(symbols))
		vec_sort(&symbols->sorted, compare_leading_u64);
}

bool kallsyms_find_name(const char *name, u64 *address, char **nearest)
{
	AUTO_VEC VEC(const char *) names = { 0 };
	AUTO_FREE char *text = NULL;
	char *rest = NULL;

	file_read_path("/proc/kallsyms", FILE_SIZE_LIMIT, &text, NULL);
	for (char *line = text ? strtok_r(text, "\n", &rest) : NULL; line;
	     line = strtok_r(NULL, "\n", &rest)) {
		char *own = line + strcspn(line, " ");

		own += strnlen(own, strlen(" T "));
		own[strcspn(own, "\t")] = '\0';
		if (!strcmp(own, name)) {
			*address = strtoull(line, NULL, 16);
			return true;
		}
		vec_push(&names, own);
	}
	*nearest = text_nearest(name, names.items, names.count);
	return false;
}

bool kallsyms_in_core(const struct kallsyms *symbols, u64 address)
{
	return address >= symbols->core_start && address < symbols->core_end;
}

const char *kallsyms_find(const struct kallsyms *symbols, u64 address, const char **module)
{
	const struct kernel_symbol *symbol;
	size_t count =
		count_up_to(symbols->sorted.items, symbols->sorted.count, sizeof(*symbol), address);

	symbol = count ? &symbols->sorted.items[count - 1] : NULL;
	if (!symbol || address - symbol->address > FUNCTION_SIZE_LIMIT)
		return NULL;
	*module = symbols->text.items + symbol->module;
	return symbols->text.items + symbol->name;
}
