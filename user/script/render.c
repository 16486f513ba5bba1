#include "script/render.h"

#include <arpa/inet.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "export/naming.h"

#define POLL_MS 10

void renderer_init(struct renderer *renderer, const struct export_options *options)
{
	*renderer = (struct renderer){ .options = *options, .roster = roster_create(options) };
}

void renderer_deinit(struct renderer *renderer)
{
	roster_destroy(renderer->roster);
	hashmap_deinit(&renderer->functions);
	hashmap_deinit(&renderer->ustacks);
	hashmap_deinit(&renderer->kstacks);
}

void renderer_learn(struct renderer *renderer, u64 key, u32 stack, u32 context)
{
	hashmap_put(&renderer->ustacks, key)->value = (u64)context << 32 | stack;
}

static u32 marker_stack(struct renderer *renderer, const char *name)
{
	struct profile *profile = engine_profile(renderer->engine);
	struct symbol marker = { .name = name, .language = LANGUAGE_NONE };

	return profile_add_stack(profile, 0, profile_add_frame(profile, &marker));
}

static u32 lost_stack(struct renderer *renderer)
{
	renderer->lost_stacks++;
	return marker_stack(renderer, "[lost stack]");
}

/* A key and its frames come through different rings, so the key can be here first. */
static u32 find_ustack(struct renderer *renderer, u64 key)
{
	/* Without a target, only the idle task is outside it, and that has no user stack. */
	if (key == USTACK_OUTSIDE)
		return renderer->has_target ? marker_stack(renderer, "[outside the target]") : 0;
	while (key && renderer->patience && !hashmap_find(&renderer->ustacks, key)) {
		u64 start = clock_now();

		if (engine_poll(renderer->engine, POLL_MS) < 0)
			break;
		renderer->patience -= MIN(clock_now() - start, renderer->patience);
	}

	const struct hashmap_entry *entry = hashmap_find(&renderer->ustacks, key);

	return entry ? (u32)entry->value : lost_stack(renderer);
}

static u32 find_kstack(struct renderer *renderer, u64 key)
{
	const struct hashmap_entry *entry = hashmap_find(&renderer->kstacks, key);
	u64 addresses[SCRIPT_KSTACK_FRAMES];

	if (entry || !key)
		return entry ? entry->value : 0;

	int count = script_maps_kstack(renderer->maps, key, addresses);

	if (count < 0)
		return lost_stack(renderer);

	u32 stack = engine_kernel_stack(renderer->engine, 0, addresses, count);

	hashmap_put(&renderer->kstacks, key)->value = stack;
	return stack;
}

static u32 function_of(struct renderer *renderer, u32 frame)
{
	struct hashmap_entry *entry = hashmap_put(&renderer->functions, frame);

	if (!entry->value) {
		struct symbol symbol = profile_frame(engine_profile(renderer->engine), frame);

		entry->value = roster_add(renderer->roster, &symbol);
	}
	return entry->value;
}

/* `rest` is what a limit has cut off a stack that shows no managed function. */
static void suggest_hiding(struct renderer *renderer, const struct type *type, u32 rest)
{
	const struct profile *profile = engine_profile(renderer->engine);

	for (; rest && !renderer->suggested_hiding; rest = profile_stack_caller(profile, rest)) {
		struct symbol symbol = profile_frame(profile, profile_stack_frame(profile, rest));

		if (!frame_is_managed_function(&symbol))
			continue;
		log_info(
			"ustack(%u) ends before a stack's first %s frame; with --hide native,runtime it "
			"counts only such frames",
			type->count, language_name(symbol.language));
		renderer->suggested_hiding = true;
	}
}

void render_frames(struct renderer *renderer, const struct type *type, u64 key, frame_list *out)
{
	u32 stack =
		type->kind == TYPE_USTACK ? find_ustack(renderer, key) : find_kstack(renderer, key);
	const struct profile *profile = engine_profile(renderer->engine);
	bool shows_managed = false;

	for (u32 left = type->count ?: UINT32_MAX; stack && left;
	     stack = profile_stack_caller(profile, stack)) {
		u32 frame = profile_stack_frame(profile, stack);
		struct symbol symbol = profile_frame(profile, frame);

		if (!frame_is_shown(&symbol, &renderer->options))
			continue;
		function_of(renderer, frame);
		shows_managed |= frame_is_managed_function(&symbol);
		vec_push(out, frame);
		left--;
	}
	if (!shows_managed)
		suggest_hiding(renderer, type, stack);
}

const char *render_process(struct renderer *renderer, u64 key)
{
	const struct hashmap_entry *entry = hashmap_find(&renderer->ustacks, key);

	if (!entry || !(entry->value >> 32))
		return NULL;
	return profile_context(engine_profile(renderer->engine), entry->value >> 32).process;
}

/* A frame's line, with its newline. In raw mode, an inlined call has none. */
static char *frame_line(struct renderer *renderer, u32 frame, enum stack_mode mode, int indent)
{
	struct symbol symbol = profile_frame(engine_profile(renderer->engine), frame);
	const char *label = roster_label(renderer->roster, function_of(renderer, frame));
	AUTO_FREE char *name =
		text_sanitize(frame_label_with_line(&symbol, label, &renderer->options));
	AUTO_FREE char *module = text_sanitize(xdup_string(symbol.module ?: ""));

	if (mode == STACK_PERF)
		return xformat("\t%llx %s%s%s%s\n", symbol.address, name, *module ? " (" : "",
			       module, *module ? ")" : "");
	if (mode == STACK_RAW && symbol.address)
		return symbol.flags & SYMBOL_INLINED
			       ? xdup_string("")
			       : xformat("%*s%llx\n", indent, "", symbol.address);
	return xformat("%*s%s\n", indent, "", name);
}

static char *stack_text(struct renderer *renderer, const struct type *type, u64 key, int indent)
{
	AUTO_VEC frame_list frames = { 0 };
	VEC(char) text = { 0 };

	render_frames(renderer, type, key, &frames);
	if (frames.count)
		vec_push(&text, '\n');
	vec_for_each(frame, &frames) {
		AUTO_FREE char *line = frame_line(renderer, *frame, type->stack_mode, indent);
		size_t length = strlen(line);

		memcpy(vec_extend(&text, length), line, length);
	}
	vec_push(&text, '\0');
	return text.items;
}

/* The stack has the function at the address, and on top of it what is inlined there. */
static char *user_symbol(struct renderer *renderer, u64 key, u64 address)
{
	u32 stack = address ? find_ustack(renderer, key) : 0;
	const struct profile *profile = engine_profile(renderer->engine);
	const char *name = NULL;

	for (; stack; stack = profile_stack_caller(profile, stack)) {
		struct symbol symbol = profile_frame(profile, profile_stack_frame(profile, stack));

		name = symbol.language == LANGUAGE_NONE ? name : symbol.name;
	}
	/* The address says more than a stand-in such as [unknown]. */
	return name && *name != '[' ? xdup_string(name) : xformat("%#llx", address);
}

/* One that was never set is all zeros, and reads as 0.0.0.0. */
static char *inet_text(const u64 *value)
{
	char text[INET6_ADDRSTRLEN];

	return inet_ntop((int)*value ?: AF_INET, value + 1, text, sizeof(text))
		       ? xdup_string(text)
		       : xformat("[address family %lld]", *value);
}

static char *number_text(const struct type *type, u64 value)
{
	if (type->is_bool)
		return xdup_string(value ? "true" : "false");
	return xformat(type->is_signed ? "%lld" : "%llu", value);
}

char *render_enumerator(const struct type *type, u64 value)
{
	const struct definition *definition = type->definition;
	u64 mask = definition->type.size < 8 ? UINT32_MAX : UINT64_MAX;

	for (const struct member *each = definition->members; each; each = each->next) {
		if (!((each->value ^ value) & mask))
			return xdup_string(each->name);
	}
	return number_text(type, value);
}

static char *kernel_symbol(struct renderer *renderer, u64 address)
{
	CLEANUP(symbol_list_deinit) struct symbol_list list = { 0 };

	engine_symbolize_kernel(renderer->engine, address, &list);
	return list.symbols.count ? xdup_string(list.symbols.items[0].name)
				  : xformat("%#llx", address);
}

char *format_wall_time(const char *format, u64 nanoseconds)
{
	AUTO_VEC VEC(char) expanded = { 0 };
	time_t seconds = nanoseconds / SECOND;
	char text[4 * SCRIPT_MAX_STRING];
	struct tm local = { 0 };

	for (const char *at = format; *at;) {
		size_t length = *at == '%' && at[1] ? 2 : 1;

		if (starts_with(at, "%f")) {
			snprintf(text, sizeof(text), "%06llu", nanoseconds % SECOND / 1000);
			memcpy(vec_extend(&expanded, 6), text, 6);
		} else {
			memcpy(vec_extend(&expanded, length), at, length);
		}
		at += length;
	}
	vec_push(&expanded, '\0');
	localtime_r(&seconds, &local);
	return xdup(text, strftime(text, sizeof(text), expanded.items, &local));
}

char *render_value(struct renderer *renderer, const struct type *type, const void *value,
		   int indent)
{
	u64 word = *(const u64 *)value;

	switch (type->kind) {
	case TYPE_STRING:
		return xdup(value, strnlen(value, type_slot_size(type)));
	case TYPE_USTACK:
	case TYPE_KSTACK:
		return stack_text(renderer, type, word, indent);
	case TYPE_KSYM:
		return kernel_symbol(renderer, word);
	case TYPE_TIMESTAMP:
		return format_wall_time(type->name, word + clock_read(CLOCK_REALTIME) -
							    clock_read(CLOCK_BOOTTIME));
	case TYPE_POINTER:
		return xformat("0x%llx", word);
	case TYPE_USYM:
		return user_symbol(renderer, word, ((const u64 *)value)[1]);
	case TYPE_LABEL:
		return type->label(type, word);
	case TYPE_INET:
		return inet_text(value);
	case TYPE_BUFFER:
		return render_buffer(type, value, 0);
	case TYPE_RECORD:
	case TYPE_ARRAY:
	case TYPE_TUPLE:
		return render_composite(renderer, type, value, indent);
	default:
		return number_text(type, word);
	}
}
