/* The fields of calls and of USDT probes, as far as all architectures have them alike. */
#include "object/passing.h"
#include "script/machine_operand.h"

#define CALL_ARGUMENTS 10 /* or as many as there are registers for them */
#define USDT_MAX_ARGUMENTS 12

static struct field *add_argument(struct script *script, struct site *site, int number)
{
	return site_add_field(script, site, script_format(script, "arg%d", number));
}

static struct location on_stack(const struct argument_registers *passed_in, u32 word)
{
	return (struct location){ .kind = LOCATION_MEMORY,
				  .offset = machine_register_offset(REG_SP),
				  .displacement = passed_in->stack_start + 8 * word };
}

void machine_add_call_fields(struct script *script, struct site *site,
			     enum call_convention convention, bool returning)
{
	const struct argument_registers *passed_in = passing_registers(convention != CALLS_AS_C);
	u32 in_registers = convention == CALLS_ON_STACK ? 0 : passed_in->count;

	if (returning) {
		struct field *field = site_add_field(script, site, "retval");

		if (convention == CALLS_ON_STACK || convention == CALLS_AS_GO_EITHER)
			field->declaration =
				"Go's assembly, and Go before 1.17, leave results on the stack";
		else
			field->location =
				(struct location){ LOCATION_CONTEXT,
						   .offset = machine_register_offset(CALL_RESULT) };
		return;
	}
	for (u32 i = 0; i < MAX(CALL_ARGUMENTS, passed_in->count); i++) {
		struct field *field = add_argument(script, site, (int)i);

		if (convention == CALLS_AS_GO_EITHER)
			field->declaration =
				"a stripped file does not say whether Go's own assembly takes it in registers or on the stack; use reg() or sarg0";
		else if (i < in_registers)
			field->location = (struct location){ LOCATION_CONTEXT,
							     .offset = machine_register_offset(
								     passed_in->numbers[i]) };
		else
			field->location = on_stack(passed_in, i - in_registers);
	}
	for (u32 i = 0; i < CALL_ARGUMENTS; i++)
		site_add_field(script, site, script_format(script, "sarg%u", i))->location =
			on_stack(passed_in, i);
}

/* Cuts the next operand out of a list. Spaces separate them, except within brackets. */
static char *next_operand(char **rest)
{
	char *start = *rest + strspn(*rest, " "), *end = start;

	while (*end && *end != ' ')
		end += *end == '[' ? strcspn(end, "]") : 1;
	*rest = end + (*end != '\0');
	*end = '\0';
	return *start ? start : NULL;
}

void machine_add_usdt_fields(struct script *script, struct site *site, const char *operands,
			     struct object *object, u64 address)
{
	char *rest = script_format(script, "%s", operands), *operand;

	for (int i = 0; i < USDT_MAX_ARGUMENTS && (operand = next_operand(&rest)); i++) {
		struct field *field = add_argument(script, site, i);
		struct location location = { 0 };
		const char *at = operand;
		bool is_signed = skip_text(&at, "-");
		u64 size = parse_number(&at);

		field->declaration = script_format(script, "%s: %s", field->name, operand);
		if (!size || size > 8 || !powerof2(size) || !skip_text(&at, "@"))
			continue;
		field->type =
			(struct type){ .kind = TYPE_INT, .size = size, .is_signed = is_signed };
		if (machine_parse_operand(at, object, address, &location))
			field->location = location;
	}
}
