# Other people's programs, profiled from launch to exit: docs/corpus.md.

.PHONY: corpus
corpus: deps
	$(Q)$(MAKE) all
	$(Q)UNSPOOL_BUILD=$(OUT) PYTHONPATH=tools $(PYTHON) -m corpus $(ARGS)
