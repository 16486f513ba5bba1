#include "base/symbol.h"

static size_t length_of(const char *text)
{
	return text ? strnlen(text, SYMBOL_NAME_LIMIT) : 0;
}

/* The strings of a symbol lie in one block, which begins with its name. */
void symbol_list_add(struct symbol_list *list, const struct symbol *symbol)
{
	struct symbol copy = *symbol;
	const char **texts[] = { &copy.name, &copy.file, &copy.module, &copy.first_file };
	size_t count = ARRAY_SIZE(texts) - !symbol->first_file, size = count;
	char *block;

	for (size_t i = 0; i < count; i++)
		size += length_of(*texts[i]);
	block = xreallocarray(NULL, size, 1);
	for (size_t i = 0; i < count; i++) {
		const char *text = *texts[i] ?: "";

		*texts[i] = block;
		block = mempcpy(block, text, length_of(text));
		*block++ = 0;
	}
	vec_push(&list->symbols, copy);
}

void symbol_list_add_stale(struct symbol_list *list)
{
	symbol_list_add(list,
			&(struct symbol){ .name = SYMBOL_STALE_NAME, .language = LANGUAGE_NONE });
	list->is_fleeting = true;
}

void symbol_list_clear(struct symbol_list *list)
{
	vec_for_each(symbol, &list->symbols)
		free((char *)symbol->name);
	list->symbols.count = 0;
	list->code_start = list->code_size = 0;
	list->code = NULL;
	list->left_wrongly = list->is_fleeting = false;
}

void symbol_list_deinit(struct symbol_list *list)
{
	symbol_list_clear(list);
	vec_free(&list->symbols);
}

const char *language_name(enum language language)
{
	static const char *const names[LANGUAGE_COUNT] = {
		"native", "kernel", "java", "python", "javascript", "ruby", "jit", "",
	};

	return language < LANGUAGE_COUNT ? names[language] : "";
}

const char *tier_name(enum tier tier)
{
	static const char *const names[TIER_COUNT] = { "", "interpreted", "baseline", "optimized" };

	return tier < TIER_COUNT ? names[tier] : "";
}
