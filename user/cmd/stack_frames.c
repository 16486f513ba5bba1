#include "cmd/stack_frames.h"

#include "base/text.h"
#include "export/place.h"

void stack_print_text(FILE *out, const char *before, const char *text, const char *after)
{
	AUTO_FREE char *safe = text_sanitize(xdup_string(text));

	fprintf(out, "%s%s%s", before, safe, after);
}

static void print_symbol(FILE *out, const struct symbol *symbol, const struct export_options *names)
{
	struct place place = place_of(symbol);
	AUTO_FREE char *label = names->qualified ? place_label(&place, PLACE_FILE) : NULL;

	stack_print_text(out, "  ", label ?: symbol->name, "");
	if (symbol->file[0]) {
		stack_print_text(out, " (", symbol->file, "");
		fprintf(out, symbol->line ? ":%u)" : ")", symbol->line);
	}
	if (symbol->language == LANGUAGE_NATIVE && symbol->module[0])
		stack_print_text(out, "  [", basename(symbol->module), "");
	else if (symbol->language != LANGUAGE_NONE)
		fprintf(out, "  [%s", language_name(symbol->language));
	if (symbol->language != LANGUAGE_NONE)
		fprintf(out, "%s%s%s%s]", symbol->tier ? ", " : "", tier_name(symbol->tier),
			symbol->flags & SYMBOL_INLINED ? ", inlined" : "",
			symbol->flags & SYMBOL_HIDDEN ? ", hidden" : "");
	fputc('\n', out);
}

/* The slots of the steps that began with `first` to `last` frames pushed. */
static void print_slots(FILE *out, const struct snapshot *snapshot, u32 first, u32 last)
{
	vec_for_each(slot, &snapshot->slots) {
		if (slot->note.depth < first || slot->note.depth > last)
			continue;
		fprintf(out, "      0x%012llx  0x%016llx  %s", slot->note.address, slot->value,
			slot->note.meaning);
		if (slot->note.relative)
			fprintf(out, " (stored %lld, real 0x%llx)", (s64)slot->value,
				slot->note.real);
		fputc('\n', out);
	}
}

static void prepend_name(char **names, const char *name)
{
	AUTO_FREE char *inner = *names;

	*names = inner ? xformat("%s;%s", name, inner) : xdup_string(name);
}

void stack_print_frames(FILE *out, struct subject *subject, struct snapshot *snapshot,
			const struct export_options *names, bool for_capture)
{
	CLEANUP(symbol_list_deinit) struct symbol_list list = { 0 };
	u32 shown = 0;

	for (u32 i = 0; i < snapshot->frames.count; i++) {
		struct frame_query query = { snapshot->frames.items[i], snapshot->time, true };
		u32 shown_before = shown;

		symbol_list_clear(&list);
		subject_symbolize(subject, &query, &list);
		vec_for_each(symbol, &list.symbols) {
			if (symbol->flags & SYMBOL_HIDDEN && !names->hidden)
				continue;
			if (for_capture)
				prepend_name(&snapshot->capture.names, symbol->name);
			if (!frame_is_shown(symbol, names))
				continue;
			print_symbol(out, symbol, names);
			shown++;
		}
		if (shown > shown_before || !list.symbols.count)
			print_slots(out, snapshot, i, i + 1 < snapshot->frames.count ? i : -1U);
	}
	if (names->hide && snapshot->frames.count && !shown)
		fputs("  [all frames are hidden]\n", out);
	if (snapshot->outcome != STOP_ROOT)
		fprintf(out, "  [truncated: %s]\n", stop_reason_text(snapshot->outcome));
}
