#!/bin/sh
# Makes a history of edits to the sources, then packs and searches it.
set -eu

cd project
git init -q
git config user.name corpus
git config user.email corpus@example.invalid
for word in size count name frame; do
	sed -i "s/$word/the_$word/" user/*/*.c
	git add .
	git commit -qm "Rename $word"
done
git gc -q --aggressive
git log -p --word-diff --stat >/dev/null
git blame -C user/engine/engine.c >/dev/null
git fsck
