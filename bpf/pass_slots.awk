# Rewrites preprocessed BPF source for verifiers before 5.12, whose global functions take only
# numbers. Where such a function begins with a pointer to a walk or a slot, it gets the slot's index
# instead, and looks the pointer up. bpf/slot.h has the functions that convert the two. So
#
#     int step(struct walk *w, u64 pc) { ...
#
# becomes
#
#     #define step(first, ...) step(index_of_walk(first), ##__VA_ARGS__)
#     int (step)(u32 w_index, u64 pc) { struct walk *w = walk_at_index(w_index); ...
#
# The macro changes the calls. Static functions stay as they are, and no line changes its number.

# If `text` holds the end of the declaration that was rewritten last, a body gets the lookup.
function finish(text) {
	if (lookup == "" || !match(text, /[{;]/))
		return text
	if (substr(text, RSTART, 1) == "{")
		text = substr(text, 1, RSTART) lookup substr(text, RSTART + 1)
	lookup = ""
	return text
}

# `head` is "NAME(struct TYPE *PARAMETER", and `before` is what precedes it on its line.
function rewrite(head, before,    word) {
	split(head, word, /[( *]+/)
	if (before ~ /(^|[^a-z_])static [^;{}]*$/)
		is_static[word[1]] = 1
	if (word[1] in is_static)
		return head
	if (!(word[1] in has_macro))
		printf "#define %s(first, ...) %s(index_of_%s(first), ##__VA_ARGS__)\n",
			word[1], word[1], word[3]
	has_macro[word[1]] = 1
	lookup = sprintf(" struct %s *%s __attribute__((unused)) = %s_at_index(%s_index);", word[3], word[4], word[3], word[4])
	return sprintf("(%s)(u32 %s_index", word[1], word[4])
}

{
	done = ""
	rest = $0
	while (match(rest, /[a-z_0-9]+\(struct (walk|slot) \*[a-z_]+/)) {
		between = substr(rest, 1, RSTART - 1)
		head = substr(rest, RSTART, RLENGTH)
		rest = substr(rest, RSTART + RLENGTH)
		done = done finish(between)
		done = done rewrite(head, done)
	}
	lines[NR] = done finish(rest)
}

END {
	for (i = 1; i <= NR; i++)
		print lines[i]
}
