#include "base/symbol.h"

static const char *copy_name(const char *text)
{
	return text ? xdup(text, strnlen(text, SYMBOL_NAME_LIMIT)) : xdup_string("");
}

void symbol_list_add(struct symbol_list *list, const struct symbol *symbol)
{
	struct symbol copy = *symbol;

	copy.name = copy_name(symbol->name);
	copy.file = copy_name(symbol->file);
	copy.module = copy_name(symbol->module);
	copy.first_file = symbol->first_file ? copy_name(symbol->first_file) : NULL;
	vec_push(&list->symbols, copy);
}

void symbol_list_add_stale(struct symbol_list *list)
{
	symbol_list_add(list,
			&(struct symbol){ .name = SYMBOL_STALE_NAME, .language = LANGUAGE_NONE });
}

bool symbol_list_has_stale(const struct symbol_list *list)
{
	vec_for_each(symbol, &list->symbols) {
		if (symbol->language == LANGUAGE_NONE && !strcmp(symbol->name, SYMBOL_STALE_NAME))
			return true;
	}
	return false;
}

void symbol_list_clear(struct symbol_list *list)
{
	vec_for_each(symbol, &list->symbols) {
		free((char *)symbol->name);
		free((char *)symbol->file);
		free((char *)symbol->module);
		free((char *)symbol->first_file);
	}
	list->symbols.count = 0;
	list->code_start = list->code_size = 0;
	list->code = NULL;
	list->left_wrongly = false;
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
