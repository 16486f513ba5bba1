/* Parses the top level of a script: its blocks, and the definitions between them. */
#include "script/parser.h"

#include "script/preprocess.h"

static struct block *parse_block(struct parser *p)
{
	struct block *block = p->block = script_alloc(p->script, sizeof(*block));
	struct probe **tail = &block->probes;

	block->position = p->token.position;
	do {
		*tail = p->token.probe;
		expect_kind(p, TOKEN_PROBE, "a probe");
		tail = *tail ? &(*tail)->next : tail;
	} while (take(p, ","));

	if (take(p, "/")) {
		block->predicate = parse_expression(p);
		if (!at_predicate_end(p))
			fail_expected(p, "'/' and '{' after the predicate");
		advance(p);
	} else if (!at(p, "{")) {
		fail_expected(p, "'{', a /predicate/ or ',' after the probe");
	}
	block->body = parse_braces(p);
	p->block = NULL;
	return block;
}

static void parse_top_level(struct parser *p)
{
	struct block **tail = &p->script->blocks;
	int count = 0;

	while (!p->script->error && (p->token.kind != TOKEN_END || !count)) {
		if (take(p, ";"))
			continue;
		if (at(p, "macro")) {
			parse_past_macro(p);
		} else if (at(p, "config")) {
			parse_config(p);
		} else if (at(p, "let")) {
			parse_map_declaration(p);
		} else if (p->token.kind == TOKEN_NAME) {
			parse_definition(p);
		} else if (++count > SCRIPT_MAX_BLOCKS) {
			script_fail(p->script, p->token.position,
				    "a script may have at most %d blocks", SCRIPT_MAX_BLOCKS);
		} else {
			*tail = parse_block(p);
			tail = &(*tail)->next;
		}
	}
}

u64 parse_constant_tokens(struct script *script, const struct token *tokens)
{
	struct parser p = { .script = script, .next = tokens };

	advance(&p);

	u64 value = parse_constant(&p, INT64_MIN, INT64_MAX, "the condition");

	if (p.token.kind != TOKEN_END)
		fail_expected(&p, "the end of the line");
	return value;
}

bool script_parse(struct script *script)
{
	AUTO_VEC token_list tokens = { 0 }, prelude = { 0 };
	const char *text = script->source.text;

	if (script->error)
		return false;
	if (strlen(text) != script->source.length)
		return script_fail(script, strlen(text),
				   "expected UTF-8 text, found a NUL byte (is this UTF-16?)");
	script_preprocess(script, &tokens, &prelude);

	struct parser p = { .script = script,
			    .next = tokens.items,
			    .last = &tokens.items[tokens.count - 1],
			    .lexer_error = TAKE(script->error) };

	macros_collect(&p, prelude.items, true);
	macros_collect(&p, tokens.items, false);
	advance(&p);
	parse_top_level(&p);
	free(p.lexer_error);
	return !script->error;
}
