#include "script/other_tasks.h"

#include <fnmatch.h>

#include "base/log.h"
#include "base/text.h"
#include "script/probe.h"

static const struct kind {
	const char *names; /* of tracepoints, without their category, and of functions */
	const char *problem, *tool;
} kinds[] = {
	{ "@(sched_wak*|sched_switch|sched_migrate_task|sched_stat_@(wait|sleep|iowait|blocked)|"
	  "try_to_wake_up|ttwu_do_*|wake_up_new_task|wake_up_process)",
	  "fires in the task that wakes a thread or makes way for it, so it misses the target's wake-ups",
	  "run-queue-latency" },
	{ "@(block_rq_@(complete|error|requeue)|block_bio_complete|block_io_done|*blk_account_io_@(done|completion)|"
	  "*blk_mq_end_request*|blk_mq_complete_request*|blk_update_request|bio_endio|nvme_complete_rq|"
	  "scsi_dispatch_cmd_done|writeback_@(start|written))",
	  "fires in an interrupt or a kernel thread, so it misses the completions of the target's I/O",
	  "block-io-latency" },
	{ "@(inet_sock_set_state|tcp_set_state|tcp_retransmit_*|tcp_@(receive|send)_reset|tcp_probe|"
	  "tcp_rcv_*|tcp_v[46]_@(rcv|do_rcv|syn_recv_sock|conn_request)|tcp_finish_connect|tcp_drop|"
	  "tcp_done|udp_rcv|ip_rcv|netif_receive_skb*|netif_rx*|napi_*|kfree_skb*|consume_skb)",
	  "fires where a packet or a timer arrives, so it misses such events of the target's sockets",
	  "tcp-connects" },
};

static bool is_in_kernel(const struct site *site)
{
	const struct probe_type *type = site->probe->type;

	return probe_runs_in_target(type) && !type->in_file;
}

bool script_widen_sites(struct script *script)
{
	vec_for_each(pattern, &script->everywhere) {
		bool matched = false;

		for (struct block *block = script->blocks; block; block = block->next) {
			for (struct site *site = block->sites; site; site = site->next) {
				bool matches =
					is_in_kernel(site) && probe_matches(*pattern, site->name);

				site->everywhere |= matches;
				matched |= matches;
			}
		}
		if (!matched && !script->error)
			script->error = text_sanitize_lines(xformat(
				"%s: error: everywhere: %s matches none of the script's probes in the kernel; "
				"write a full name, such as tracepoint:sched:*\n",
				script->source.name, *pattern));
	}
	return !script->error;
}

/* A context switch fires in the task that leaves the CPU. Only the other one's half is missed. */
static bool minds_next_task(const struct block *block)
{
	for (const struct argument *argument = block->arguments; argument;
	     argument = argument->next) {
		if (starts_with(argument->name, "next") || !strcmp(argument->name, "arg2"))
			return true;
	}
	return false;
}

static bool misses_events(const struct block *block, const struct site *site,
			  const struct kind *kind)
{
	const char *name = strrchr(site->name, ':');

	return is_in_kernel(site) && !site->everywhere &&
	       !fnmatch(kind->names, name + 1, FNM_EXTMATCH) &&
	       (strcmp(name + 1, "sched_switch") != 0 || minds_next_task(block));
}

static void warn_of_kind(const struct script *script, const struct kind *kind)
{
	AUTO_FREE char *flags = xdup_string("");
	const struct site *first = NULL;

	for (const struct block *block = script->blocks; block; block = block->next) {
		for (const struct site *site = block->sites; site; site = site->next) {
			if (!misses_events(block, site, kind))
				continue;

			AUTO_FREE char *flag = xformat(" --everywhere '%s'", site->probe->text);

			xappend(&flags, strstr(flags, flag) ? "" : flag);
			first = first ?: site;
		}
	}
	if (first)
		log_warning(
			"%s %s. Add%s to see it in every task, and let the script pick the target's "
			"events; or use --tool %s",
			first->name, kind->problem, flags, kind->tool);
}

void script_warn_of_other_tasks(const struct script *script)
{
	for (size_t i = 0; script->source.has_target && i < ARRAY_SIZE(kinds); i++)
		warn_of_kind(script, &kinds[i]);
}
