#include "agent/metrics.h"

#include <errno.h>

#include "base/text.h"
#include "base/threads.h"
#include "os/files.h"

void metrics_set_events(struct metrics *metrics, const struct profile *profile)
{
	metrics->event_count = profile_event_count(profile);
	for (u32 i = 0; i < metrics->event_count; i++)
		metrics->events[i] = profile_event(profile, i);
}

int metrics_find_event(const struct metrics *metrics, const char *name)
{
	for (u32 i = 0; i < metrics->event_count; i++) {
		if (!strcmp(metrics->events[i].name, name))
			return (int)i;
	}
	return -ENOENT;
}

void metrics_set_sampling(struct metrics *metrics, struct sampling_metrics sampling)
{
	LOCKED(&metrics->lock);

	metrics->sampling = sampling;
}

static struct sampling_metrics get_sampling(struct metrics *metrics)
{
	LOCKED(&metrics->lock);

	return metrics->sampling;
}

u64 metrics_dropped(const struct metrics *metrics)
{
	u64 total = 0;

	for (int i = 0; i < DROP_REASON_COUNT; i++)
		total += metrics->dropped_samples[i];
	return total;
}

static void declare(FILE *file, const char *name, const char *help)
{
	fprintf(file, "# HELP %s %s\n# TYPE %s %s\n", name, help, name,
		ends_with(name, "_total") ? "counter" : "gauge");
}

static void write_one(FILE *file, const char *name, const char *help, u64 value)
{
	declare(file, name, help);
	fprintf(file, "%s %llu\n", name, value);
}

/* With `wholes`, each value is written as a share of its whole. */
static void write_by_runtime(FILE *file, const char *name, const char *help, const u64 *values,
			     const u64 *wholes)
{
	declare(file, name, help);
	for (int i = 0; i < LANGUAGE_COUNT; i++) {
		if (i == LANGUAGE_KERNEL || i == LANGUAGE_NONE || (wholes && !wholes[i]))
			continue;
		fprintf(file, "%s{runtime=\"%s\"} %.15g\n", name, language_name(i),
			(double)values[i] / (double)(wholes ? wholes[i] : 1));
	}
}

static void write_sampling(FILE *file, const struct engine_stats *stats)
{
	write_by_runtime(file, "unspool_samples_total", "Samples, by the innermost runtime.",
			 stats->samples_in, NULL);
	write_by_runtime(file, "unspool_complete_samples_total",
			 "Samples whose stack reached its root.", stats->complete_in, NULL);
	write_by_runtime(file, "unspool_complete_ratio",
			 "The share of complete samples since the start.", stats->complete_in,
			 stats->samples_in);
	write_one(file, "unspool_lost_samples_total", "Samples that never left the kernel.",
		  stats->lost);
	write_one(file, "unspool_processes", "Processes with tables in the kernel.",
		  stats->processes);
	write_one(file, "unspool_kernel_table_bytes", "Unwind tables in the kernel.",
		  stats->table_bytes);
}

static void write_by_event(FILE *file, const struct metrics *metrics, const char *name,
			   const char *help, const u64 *values)
{
	declare(file, name, help);
	for (u32 i = 0; i < metrics->event_count; i++) {
		AUTO_FREE char *event = text_sanitize(xdup_string(metrics->events[i].name));

		fprintf(file, "%s{event=\"", name);
		for (const char *at = event; *at; at++)
			fprintf(file, "%s%c", strchr("\"\\", *at) ? "\\" : "", *at);
		fprintf(file, "\"} %llu\n", values[i]);
	}
}

static void write_events(FILE *file, const struct metrics *metrics,
			 const struct sampling_metrics *sampling)
{
	write_by_event(file, metrics, "unspool_event_samples_total", "Samples, by event.",
		       sampling->intervals.samples);
	write_by_event(file, metrics, "unspool_event_lost_samples_total",
		       "Samples that never left the kernel, by event.", sampling->engine.lost_in);
	if (metrics_find_event(metrics, "leak") >= 0)
		write_one(file, "unspool_held_bytes",
			  "What the target held at the end of the last interval.",
			  sampling->intervals.held_bytes);
}

static void write_budget(FILE *file, const struct engine_stats *stats)
{
	write_one(file, "unspool_memory_bytes", "What counts against the memory budget.",
		  stats->memory_bytes);
	write_one(file, "unspool_memory_limit_bytes", "The memory budget.", stats->memory_limit);
	declare(file, "unspool_given_up_total", "What was given up to stay within the budget.");
	for (int loss = 0; loss < LOSS_COUNT; loss++)
		fprintf(file, "unspool_given_up_total{kind=\"%s\"} %llu\n", budget_loss_name(loss),
			stats->given_up[loss]);
}

static void write_delivery(FILE *file, const struct metrics *metrics)
{
	static const char *const reasons[DROP_REASON_COUNT] = {
		[DROP_FULL] = "full",
		[DROP_DISK] = "disk",
		[DROP_DAMAGED] = "damaged",
		[DROP_REJECTED] = "rejected",
		[DROP_MEMORY] = "memory",
		[DROP_REMOVED] = "removed",
		[DROP_UNCONFIRMED] = "unconfirmed",
	};

	write_one(file, "unspool_pushed_samples_total", "Samples that the back end accepted.",
		  metrics->pushed_samples);
	write_one(file, "unspool_pushes_total", "Requests with samples.", metrics->pushes);
	write_one(file, "unspool_failed_pushes_total", "Requests that were not accepted.",
		  metrics->failed_pushes);
	write_one(file, "unspool_rejected_profiles_total",
		  "Profiles that an OTLP receiver left out of a request that it accepted.",
		  metrics->rejected_profiles);
	write_one(file, "unspool_folder_bytes", "Recordings in the folder.", metrics->folder_bytes);
	write_one(file, "unspool_folder_samples", "Samples in the folder.",
		  metrics->folder_samples);
	declare(file, "unspool_dropped_samples_total",
		"Samples that were taken and then given up.");
	for (int i = 0; i < DROP_REASON_COUNT; i++)
		fprintf(file, "unspool_dropped_samples_total{reason=\"%s\"} %llu\n", reasons[i],
			(u64)metrics->dropped_samples[i]);
	write_one(file, "unspool_dropped_stacks_total",
		  "Samples that were kept without their stack, for want of memory.",
		  metrics->dropped_stacks);
	write_one(file, "unspool_buffered_bytes", "Memory that holds samples on their way out.",
		  metrics->buffered_bytes);
}

static void write_process(FILE *file)
{
	AUTO_FREE char *sizes = NULL; /* in pages: all, resident, ... */

	declare(file, "process_cpu_seconds_total", "CPU time of the agent's threads.");
	fprintf(file, "process_cpu_seconds_total %.6f\n",
		(double)clock_read(CLOCK_PROCESS_CPUTIME_ID) / SECOND);
	if (!file_read_path("/proc/self/statm", 4096, &sizes, NULL))
		write_one(file, "process_resident_memory_bytes", "Resident memory of the agent.",
			  strtoull(sizes + strcspn(sizes, " "), NULL, 10) * getpagesize());
}

void metrics_write(FILE *file, struct metrics *metrics)
{
	struct sampling_metrics sampling = get_sampling(metrics);

	write_sampling(file, &sampling.engine);
	write_events(file, metrics, &sampling);
	write_budget(file, &sampling.engine);
	write_delivery(file, metrics);
	write_process(file);
}
