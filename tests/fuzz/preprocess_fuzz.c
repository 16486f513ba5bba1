/* Preprocesses any bytes as a script. Every token must have a place in the text. */
#include "script/preprocess.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	AUTO_FREE char *text = xdup(data, size);
	struct script_source source = { .name = "input", .text = text, .length = strlen(text) };
	AUTO(script) struct script *script = script_create(&source);
	AUTO_VEC token_list tokens = { 0 }, prelude = { 0 };

	script_preprocess(script, &tokens, &prelude);
	if (tokens.count > SCRIPT_MAX_TOKENS + 1 ||
	    tokens.items[tokens.count - 1].kind != TOKEN_END)
		abort();
	vec_for_each(token, &tokens) {
		if (token->position > script->source.length)
			abort();
	}
	return 0;
}
