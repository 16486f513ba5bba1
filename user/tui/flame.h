/* Top's flame view: the call tree as boxes, callers above, with a cursor and a zoom. */
#pragma once

#include "export/calltree.h"
#include "export/pattern.h"

/* The cursor is a path of names, since the tree is made anew every second. */
struct flame {
	VEC(char *) path;
	size_t zoom; /* how much of the path leads to the box that fills the width */
	int scroll;
};

void flame_deinit(struct flame *flame);

/* Takes a result of screen_key(), and is false if it means nothing here. */
bool flame_key(struct flame *flame, const struct calltree *tree, int key);
/* The node under the cursor. */
u32 flame_cursor(const struct flame *flame, const struct calltree *tree);
/* The last of its lines describes the cursor. `search` may be NULL. */
void flame_draw(struct flame *flame, const struct calltree *tree, const struct pattern *search,
		int top, int height);
