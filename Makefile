PYTHON ?= python3
RECORDINGS = benchmarks/recordings

.PHONY: leaderboard test results

# One setting whose later steps add little, and one whose verifier earns its tokens.
leaderboard: .venv/skipbench-installed
	@.venv/bin/skipbench compare $(RECORDINGS)/mbpp-five-role.jsonl.gz $(RECORDINGS)/gsm8k-five-role.jsonl.gz

test: .venv/tox-installed
	.venv/bin/tox

results: .venv/tox-installed
	.venv/bin/tox -e results

.venv/pyvenv.cfg:
	$(PYTHON) -m venv .venv

.venv/skipbench-installed: pyproject.toml | .venv/pyvenv.cfg
	.venv/bin/pip install --quiet --editable .
	@touch $@

.venv/tox-installed: | .venv/pyvenv.cfg
	.venv/bin/pip install --quiet "tox>=4.22"
	@touch $@
