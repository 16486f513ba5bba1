"""Profiles other people's programs from launch to exit, and judges the stacks: docs/corpus.md."""
