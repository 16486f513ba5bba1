#include "runtime/go/reasons.h"

/* The table begins with "" and this. */
#define FIRST_REASON "GC assist marking"

/* Leaves "" if it cannot be read. */
static void read_text(const struct memory *memory, u64 table, u8 reason, char out[GO_REASON_SIZE])
{
	struct go_string text;

	if (memory_read(memory, table + reason * sizeof(text), &text, sizeof(text)) ||
	    text.size >= GO_REASON_SIZE || memory_read(memory, text.address, out, text.size))
		text.size = 0;
	out[text.size] = '\0';
}

void go_reasons_find(struct go_reasons *reasons, const struct memory *memory,
		     const struct go_program *program, u64 bias)
{
	const u64 *tables = program->reason_tables.addresses;
	char text[GO_REASON_SIZE];

	for (size_t i = 0; i < GO_VARIABLE_LIMIT && tables[i] && !reasons->table; i++) {
		read_text(memory, bias + tables[i], 1, text);
		if (!strcmp(text, FIRST_REASON))
			reasons->table = bias + tables[i];
	}
}

const char *go_reason_text(struct go_reasons *reasons, const struct memory *memory, u8 reason)
{
	char *text = reasons->texts[reason < GO_REASON_LIMIT ? reason : 0];

	if (!*text && reasons->table && reason && reason < GO_REASON_LIMIT)
		read_text(memory, reasons->table, reason, text);
	return *text ? text : "waiting";
}
