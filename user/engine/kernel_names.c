#include "engine/kernel_names.h"

#include "base/clock.h"
#include "base/log.h"

/* At this many, some news are forgotten, and the symbols are read again if they are needed. */
#define NEWS_LIMIT 4096
#define READING_PAUSE SECOND
/* A sample may wait this long for its other names, and still need the news of its time. */
#define LONGEST_WAIT (30 * SECOND)
/* Of the frames that one of our BPF programs leaves at the leaf of a kernel stack. */
#define PROGRAM_FRAME_LIMIT 3

struct reading {
	struct job job;
	struct kernel_names *names;
	struct kallsyms symbols;
	u64 began_at;
};

void kernel_names_init(struct kernel_names *names, struct loader *loader)
{
	*names = (struct kernel_names){ .loader = loader };
}

static void forget_news(struct kernel_names *names)
{
	vec_for_each(code, &names->news)
		free(code->name);
	names->news.count = 0;
}

/* Of the news from before `time`, keeps only those of code that was still there then. */
static void forget_ended_code(struct kernel_names *names, u64 time)
{
	CLEANUP(hashmap_deinit) struct hashmap latest = { 0 };
	size_t kept = 0;

	vec_for_each(code, &names->news) {
		if (code->time < time)
			hashmap_put(&latest, code->start)->pointer = code;
	}
	vec_for_each(code, &names->news) {
		if (code->time >= time ||
		    (code->name[0] && hashmap_get(&latest, code->start) == code))
			names->news.items[kept++] = *code;
		else
			free(code->name);
	}
	names->news.count = kept;
}

void kernel_names_forget_frames(struct kernel_names *names)
{
	hashmap_deinit(&names->frames);
}

void kernel_names_deinit(struct kernel_names *names)
{
	forget_news(names);
	vec_free(&names->news);
	kallsyms_deinit(&names->symbols);
	kernel_names_forget_frames(names);
}

void kernel_names_add_record(struct kernel_names *names, const struct sideband_record *record)
{
	const struct proc_mapping *code = &record->mapping;
	bool is_full = names->news.count == NEWS_LIMIT;

	if (is_full) {
		names->news_lost_at =
			MAX(names->news_lost_at, names->news.items[NEWS_LIMIT / 2].time);
		forget_ended_code(names, names->news_lost_at);
	}
	if (record->kind == SIDEBAND_LOST || (is_full && names->news.count > NEWS_LIMIT / 8 * 7)) {
		forget_news(names);
		names->news_lost_at = MAX(names->news_lost_at, record->lost_until ?: record->time);
	}
	if (record->kind == SIDEBAND_KERNEL_CODE && record->time >= names->news_lost_at)
		vec_push(&names->news,
			 { code->start, code->end, record->time, xdup_string(code->path) });
}

static bool is_out_of_date(const struct kernel_names *names)
{
	return MAX(names->control->module_loaded_at, names->news_lost_at) >= names->read_at;
}

static bool read_symbols(struct job *job)
{
	struct reading *reading = (struct reading *)job;

	reading->began_at = clock_now();
	kallsyms_read(&reading->symbols);
	return true;
}

static void take_symbols(struct kernel_names *names, struct reading *reading)
{
	if (!names->read_at && !reading->symbols.sorted.count)
		log_warning(
			"kernel frames get no names, since /proc/kallsyms hides its addresses; add CAP_SYSLOG, and keep kernel.kptr_restrict below 2");
	kallsyms_deinit(&names->symbols);
	names->symbols = reading->symbols;
	names->read_at = reading->began_at;
	names->is_wanted = false;
	/* The list in /proc leaves programs out while others are unloaded, so those are kept. */
	forget_ended_code(names, names->read_at - MIN(names->read_at, LONGEST_WAIT));
}

static void finish_reading(struct job *job)
{
	AUTO_FREE struct reading *reading = (struct reading *)job;
	struct kernel_names *names = reading->names;

	names->is_reading = false;
	if (reading->began_at > names->read_at)
		take_symbols(names, reading);
	else
		kallsyms_deinit(&reading->symbols);
}

void kernel_names_begin_reading(struct kernel_names *names)
{
	struct reading reading = { .job = { .run = read_symbols, .finish = finish_reading },
				   .names = names };

	names->is_reading = true;
	loader_post(names->loader, LANE_NAMES, names, xdup(&reading, sizeof(reading)));
}

void kernel_names_update(struct kernel_names *names)
{
	bool has_new_module = names->control->module_loaded_at >= names->read_at;

	if (!names->symbols.sorted.count || names->is_reading ||
	    !(has_new_module || names->is_wanted) || clock_now() < names->read_at + READING_PAUSE)
		return;
	kernel_names_begin_reading(names);
}

void kernel_names_read_now(struct kernel_names *names, const u64 *addresses, size_t count)
{
	struct reading reading = { 0 };
	bool needed = !names->read_at;

	for (size_t i = 0; i < count && names->symbols.sorted.count && is_out_of_date(names); i++)
		needed |= !kallsyms_in_core(&names->symbols, addresses[i]);
	if (!needed)
		return;
	read_symbols(&reading.job);
	take_symbols(names, &reading);
}

static const char *find_name(struct kernel_names *names, u64 address, u64 time, const char **module)
{
	u64 module_loaded_at = names->control->module_loaded_at;
	bool changed_before_reading = time < module_loaded_at;

	if (kallsyms_in_core(&names->symbols, address))
		return kallsyms_find(&names->symbols, address, module);
	for (size_t i = names->news.count; i--;) {
		const struct kernel_code *code = &names->news.items[i];

		if (address < code->start || address >= code->end)
			continue;
		if (time < code->time) {
			changed_before_reading |= code->time < names->read_at;
			continue;
		}
		/* A module may have taken the place of code that is gone. */
		if (!code->name[0] && code->time < module_loaded_at)
			break;
		*module = starts_with(code->name, "bpf_") ? "[bpf]" : "";
		return code->name[0] ? code->name : NULL;
	}
	if (is_out_of_date(names)) {
		names->is_wanted = true;
		return NULL;
	}
	return changed_before_reading ? NULL : kallsyms_find(&names->symbols, address, module);
}

struct symbol kernel_names_symbol(struct kernel_names *names, u64 address, u64 time)
{
	const char *module = "", *name = find_name(names, address, time, &module);

	return (struct symbol){
		.name = name ?: "[kernel]",
		.module = name && module[0] ? module : "[kernel]",
		.language = LANGUAGE_KERNEL,
	};
}

static bool is_probe_frame(const char *name)
{
	return starts_with(name, "bpf_prog_") || starts_with(name, "bpf_trace_run") ||
	       starts_with(name, "__bpf_trace_") || starts_with(name, "__traceiter_") ||
	       starts_with(name, "bpf_get_stack") || starts_with(name, "__bpf_get_stack");
}

static const char *caller_name(struct kernel_names *names, const struct kernel_stack *stack,
			       size_t index)
{
	return kernel_names_symbol(names, stack->addresses[index] - 1, stack->time).name;
}

/* How many of the first addresses are in a BPF program, or in what called it for a tracepoint. */
static size_t count_probe_frames(struct kernel_names *names, const struct kernel_stack *stack)
{
	size_t probes = 0;

	/* A program that has no name is known by its caller. */
	for (size_t i = 1; i < stack->count && i <= PROGRAM_FRAME_LIMIT; i++) {
		if (starts_with(caller_name(names, stack, i), "bpf_trace_run"))
			probes = i;
	}
	while (probes < stack->count && is_probe_frame(caller_name(names, stack, probes)))
		probes++;
	return probes;
}

static u32 frame_at(struct kernel_names *names, struct profile *profile, u64 address, u64 time)
{
	const struct hashmap_entry *known = hashmap_find(&names->frames, address);
	struct symbol symbol;
	u32 id;

	if (known)
		return known->value;
	symbol = kernel_names_symbol(names, address, time);
	id = profile_add_frame(profile, &symbol);
	if (kallsyms_in_core(&names->symbols, address))
		hashmap_put(&names->frames, address)->value = id;
	return id;
}

u32 kernel_names_push(struct kernel_names *names, struct profile *profile, u32 caller,
		      struct kernel_stack stack)
{
	size_t leaf = stack.from_probe ? count_probe_frames(names, &stack) : 0;

	for (size_t i = stack.count; i-- > leaf;)
		caller = profile_add_stack(
			profile, caller,
			frame_at(names, profile, stack.addresses[i] - (i > leaf), stack.time));
	return caller;
}
