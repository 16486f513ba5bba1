#include "hostwalk/published.h"

#include "base/threads.h"

void published_init(struct published *published)
{
	*published = (struct published){ .lock = PTHREAD_MUTEX_INITIALIZER };
}

void published_deinit(struct published *published)
{
	hashmap_for_each(entry, &published->images)
		published_return(&(struct published_image *){ entry->pointer });
	hashmap_deinit(&published->images);
}

static bool update(struct published *published, pid_t pid, const struct process_tables *tables)
{
	LOCKED(&published->lock);
	struct published_image *image = hashmap_get(&published->images, pid);

	if (image)
		image->tables = *tables;
	return image;
}

/* The engine publishes and withdraws under a lock of its own, so no other thread adds this pid. */
int published_put(struct published *published, pid_t pid, const struct process_tables *tables)
{
	struct published_image image = { .users = 1, .tables = *tables };
	int err;

	if (update(published, pid, tables))
		return 0;
	err = memory_init(&image.memory, pid);
	if (err)
		return err;

	LOCKED(&published->lock);

	image.serial = ++published->last_serial;
	hashmap_put(&published->images, pid)->pointer = xdup(&image, sizeof(image));
	return 0;
}

void published_remove(struct published *published, pid_t pid)
{
	CLEANUP(published_return) struct published_image *image = NULL;
	LOCKED(&published->lock);

	image = hashmap_get(&published->images, pid);
	if (image)
		hashmap_remove(&published->images, pid);
}

struct published_image *published_borrow(struct published *published, pid_t pid,
					 struct process_tables *tables)
{
	LOCKED(&published->lock);
	struct published_image *image = hashmap_get(&published->images, pid);

	if (image) {
		image->users++;
		*tables = image->tables;
	}
	return image;
}

void published_return(struct published_image **image)
{
	if (!*image || --(*image)->users)
		return;
	memory_deinit(&(*image)->memory);
	free(*image);
}
