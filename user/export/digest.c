#include "export/digest.h"

void digest_release(struct digest *digest)
{
	summary_deinit(&digest->summary);
	digest->summary.profile = NULL;
	profile_copier_destroy(TAKE(digest->copier));
	profile_destroy(TAKE(digest->own));
}

void digest_deinit(struct digest *digest)
{
	digest_release(digest);
	hottest_deinit(&digest->hottest);
}

static void follow(struct digest *digest, const struct profile *run)
{
	if (digest->event && !digest->own) {
		digest->own = profile_create();
		digest->copier = profile_copier_create(digest->own, run);
	}
	if (digest->own) {
		*profile_info(digest->own) = *profile_run(run);
		profile_keep_event(digest->own, digest->event);
	}
	digest->summary.profile = digest->own ?: run;
}

void digest_add(struct digest *digest, const struct profile *run,
		const struct profile_sample *sample)
{
	struct profile_sample copy;

	if (!digest->summary.profile)
		follow(digest, run);
	copy = digest->copier ? profile_copy_sample(digest->copier, sample) : *sample;
	summary_add(&digest->summary, &copy);
	hottest_add(&digest->hottest, digest->summary.profile, &copy);
}

void digest_fold(struct digest *digest, const struct profile *run)
{
	follow(digest, run);
	hottest_fold(&digest->hottest, digest->summary.profile);
}
