CARGO ?= cargo
# End-to-end tests mostly wait, so many more of them run at once than there are cores.
TEST_THREADS ?= 12
SCRIPTS = .ci/run $(shell find scripts tests -name '*.sh')

.PHONY: help tools demo test lint

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-14s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

tools: ## Provide etcd, kube-apiserver, kubectl and helm
	@scripts/tools.sh >/dev/null

demo: tools ## Tell the story on loopback; KEEP=1 leaves it running to play with
	$(CARGO) build --bins --example demo
	@$(CARGO) run --quiet --example demo -- $(if $(KEEP),--keep)

test: tools ## Run every test; ONLY=word runs those with that word in their name
	$(CARGO) test --workspace -- --test-threads=$(TEST_THREADS) $(ONLY)

lint: ## Check formatting, Rust and shell scripts
	$(CARGO) fmt --all --check
	$(CARGO) clippy --workspace --all-targets -- -D warnings
	shellcheck=$$(scripts/tools.sh shellcheck) && "$$shellcheck" $(SCRIPTS)
