/* Builtins for addresses: those of symbols, and those of networks. */
#include <arpa/inet.h>

#include "os/kallsyms.h"
#include "script/builtin.h"
#include "script/check.h"
#include "script/gen.h"
#include "script/machine.h"

#define INET4_BYTES 4

/* `func` is a string here, so ksym(func) and usym(func) have nothing to do. */
static bool takes_name(struct checker *c, struct node *node)
{
	if (check_node(c, node->args).kind == TYPE_STRING)
		return true;
	if (!type_is_number(&node->args->type) && node->args->type.kind != TYPE_UNKNOWN)
		check_fail(c, node->args, "an address");
	return false;
}

static struct type check_ksym(struct checker *c, struct node *node)
{
	u64 address;

	if (takes_name(c, node) || node->args->type.kind == TYPE_UNKNOWN)
		return node->args->type;
	return (struct type){ .kind = TYPE_KSYM,
			      .is_placeholder = node_constant(node->args, &address) && !address };
}

static void gen_name(struct generator *g, const struct node *node, int offset)
{
	gen_into(g, node->args, (struct slot){ offset, &node->type });
}

static struct type check_usym(struct checker *c, struct node *node)
{
	builtin_require_probes(c, node, probe_runs_in_target, "probes that fire in the target");
	if (takes_name(c, node) || node->args->type.kind == TYPE_UNKNOWN)
		return node->args->type;
	c->script->uses_ustack = c->block->uses_ustack = true;
	return (struct type){ .kind = TYPE_USYM, .size = 2 * sizeof(u64) };
}

static void gen_usym(struct generator *g, const struct node *node, int offset)
{
	struct assembler *as = g->as;

	if (node->type.kind == TYPE_STRING) {
		gen_name(g, node, offset);
		return;
	}

	label_t outside = asm_label(as);

	gen_into(g, node->args, (struct slot){ offset + 8, &node->args->type });
	asm_store_imm(as, R_FRAME, offset, USTACK_OUTSIDE);
	asm_call_external(as, EXTERNAL_IN_TARGET);
	asm_branch_imm(as, BPF_JEQ, R0, 0, outside);
	asm_load(as, R1, R_FRAME, offset + 8);
	asm_call_external(as, EXTERNAL_USYM);
	asm_store(as, R_FRAME, offset, R0);
	asm_place(as, outside);
}

static struct type check_kaddr(struct checker *c, struct node *node)
{
	const char *name = check_literal(c, node->args, "the name of a symbol");
	AUTO_FREE char *nearest = NULL;
	u64 address = node->value;

	if (c->script->error || node->is_constant)
		return TYPE_UINT64;
	if (!kallsyms_find_name(name, &address, &nearest))
		script_fail(c->script, node->args->position,
			    "the kernel has no symbol %s; the nearest are %s", name, nearest);
	else if (!address)
		script_fail(c->script, node->args->position,
			    "the kernel hides its addresses from this user; run it with sudo");
	return node_set_constant(node, address, TYPE_UINT64);
}

static int add_symbol_name(void *arg, const struct object_symbol *symbol)
{
	vec_push((name_list *)arg, symbol->name);
	return 0;
}

/* As in bpftrace, it points to an integer of the symbol's size. */
static void add_symbol_field(struct checker *c, struct node *node, struct site *site,
			     const char *name)
{
	struct object_symbol symbol;
	AUTO_VEC name_list names = { 0 };

	if (!site->file)
		return;
	if (!object_find_symbol(site->file->object, name, &symbol)) {
		object_each_symbol(site->file->object, add_symbol_name, &names);
		script_fail(c->script, node->args->position, "%s has no symbol %s%s",
			    site->file->name, name, script_nearest(c->script, name, &names));
		return;
	}

	struct field *field = site_add_field(c->script, site, node->text);
	bool fits = symbol.size && symbol.size < 8 && powerof2(symbol.size);

	field->type =
		type_pointer(c->script, (struct type){ TYPE_INT, .size = fits ? symbol.size : 8 });
	field->location =
		(struct location){ .kind = LOCATION_ADDRESS,
				   .offset = machine_pc_offset(),
				   .displacement = (s64)(symbol.address - site->address) };
}

static bool knows_its_address(const struct probe_type *type)
{
	return type->kind == PROBE_UPROBE || type->kind == PROBE_USDT;
}

/* A file can be loaded anywhere, so the address is found from that of the probe, as an argument. */
static struct type check_uaddr(struct checker *c, struct node *node)
{
	const char *name = check_literal(c, node->args, "the name of a symbol");

	builtin_require_probes(
		c, node, knows_its_address,
		"uprobes and USDT probes, which can keep the address in a map for others");
	node->text = script_format(c->script, "uaddr(%s)", name);
	for (struct site *site = c->block->sites; site && !c->script->error; site = site->next) {
		if (!site_find_field(site, node->text, false))
			add_symbol_field(c, node, site, name);
	}
	*node = (struct node){ NODE_ARGUMENT, .position = node->position, .text = node->text,
			       .label = node->label, .next = node->next };
	return check_node(c, node);
}

/* The address tells user from kernel memory, so uptr() and kptr() have nothing to add. */
static struct type check_address_space(struct checker *c, struct node *node)
{
	return check_number(c, node->args);
}

static struct type check_bswap(struct checker *c, struct node *node)
{
	struct type type = check_number(c, node->args);

	if (node->args->type.kind == TYPE_UNKNOWN)
		return TYPE_NOT_KNOWN;
	return (struct type){ TYPE_INT, .size = type.size };
}

static void gen_bswap(struct generator *g, const struct node *node)
{
	gen_number(g, node->args);
	if (node->type.size == 1)
		asm_extend(g->as, R0, 8, false);
	else
		asm_emit(g->as, BPF_ALU | BPF_END | BPF_TO_BE, R0, 0, 0, (s32)node->type.size * 8);
}

static struct type check_ntop(struct checker *c, struct node *node)
{
	struct node *address = node->args->next ?: node->args;
	struct type type = check_node(c, address);
	bool has_bytes =
		(type.kind == TYPE_ARRAY || type.kind == TYPE_STRING || type.kind == TYPE_RECORD) &&
		(type_memory_size(&type) == INET4_BYTES || type_memory_size(&type) == INET_BYTES);

	if (address != node->args)
		check_number(c, node->args);
	if (!has_bytes && type.kind != TYPE_INT && type.kind != TYPE_UNKNOWN)
		check_fail(c, address, "an integer, or an array of 4 or 16 bytes");
	return (struct type){ .kind = TYPE_INET, .size = sizeof(u64) + INET_BYTES };
}

static void gen_ntop(struct generator *g, const struct node *node, int offset)
{
	const struct node *address = node->args->next ?: node->args;
	u32 bytes = type_is_wide(&address->type) ? type_memory_size(&address->type) : INET4_BYTES;

	if (address == node->args)
		asm_store_imm(g->as, R_FRAME, offset, bytes == INET4_BYTES ? AF_INET : AF_INET6);
	else
		gen_into(g, node->args, (struct slot){ offset, &node->args->type });
	gen_pointer(g, address);
	if (type_is_wide(&address->type)) {
		gen_read_bytes(g, offset + 8, INET_BYTES, bytes);
		return;
	}
	asm_extend(g->as, R0, INET4_BYTES * 8, false);
	asm_store(g->as, R_FRAME, offset + 8, R0);
	gen_zero(g, offset + 16, 8);
}

/* The number of bytes that the text gives, or 0 if it is no address. */
static u32 parse_address(const char *text, u8 bytes[INET_BYTES])
{
	if (inet_pton(AF_INET, text, bytes) == 1)
		return INET4_BYTES;
	return inet_pton(AF_INET6, text, bytes) == 1 ? INET_BYTES : 0;
}

static struct type check_pton(struct checker *c, struct node *node)
{
	u8 bytes[INET_BYTES];
	u32 count = parse_address(check_literal(c, node->args, "an IP address"), bytes);

	if (!count)
		script_fail(c->script, node->args->position, "expected an IPv4 or IPv6 address");
	return type_array(c->script, (struct type){ TYPE_INT, .size = 1 }, count);
}

static void gen_pton(struct generator *g, const struct node *node, int offset)
{
	u8 bytes[INET_BYTES];

	gen_bytes(g, bytes, parse_address(node_literal(node->args), bytes), offset,
		  type_slot_size(&node->type));
}

const struct builtin address_builtins[] = {
	{ "ksym", "ADDRESS", 1, 1, check_ksym, gen_last_argument, .gen_wide = gen_name },
	{ "usym", "ADDRESS", 1, 1, check_usym, .gen_wide = gen_usym },
	{ "kaddr", "NAME", 1, 1, .check = check_kaddr },
	{ "uaddr", "NAME", 1, 1, .check = check_uaddr },
	{ "uptr", "ADDRESS", 1, 1, check_address_space, .gen = gen_last_argument },
	{ "kptr", "ADDRESS", 1, 1, check_address_space, .gen = gen_last_argument },
	{ "bswap", "INTEGER", 1, 1, check_bswap, .gen = gen_bswap },
	{ "ntop", "[FAMILY, ]ADDRESS", 1, 2, check_ntop, .gen_wide = gen_ntop },
	{ "pton", "TEXT", 1, 1, check_pton, .gen_wide = gen_pton },
	{ 0 },
};
