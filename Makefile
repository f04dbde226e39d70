# A thin layer over CMake. Each target first installs the packages that it lacks.
BUILD ?= build
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
# CMAKE_FLAGS goes to cmake and BUSTED_FLAGS to busted: make test BUSTED_FLAGS=spec/vocab_spec.lua

export DGL_TOOLS ?= $(HOME)/.cache/dgl/tools
export PATH := $(PATH):$(DGL_TOOLS)/bin
MAKEFLAGS += --no-print-directory

C_FILES = $(shell find src spec -name '*.[ch]')
LUA_FILES = $(shell find lua examples spec packaging -name '*.lua')

.PHONY: all configure demo test reference lint format clean
.NOTPARALLEL:

all: configure
	cmake --build $(BUILD) --parallel $(JOBS)

configure: packages-build
	cmake -S . -B $(BUILD) --log-level=WARNING $(CMAKE_FLAGS)

demo: packages-demo all
	$(BUILD)/dgl examples/rnnlm.lua

test: packages-test all
	$(BUILD)/dgl spec/run.lua $(BUSTED_FLAGS)

# Writes the files that are made from the operation table.
reference: all
	$(BUILD)/dgl packaging/reference.lua

lint: packages-lint configure
	@echo clang-format && clang-format --dry-run --Werror $(C_FILES)
	@echo stylua && .ci/stylua check $(LUA_FILES)
	luacheck --quiet .
	lua-language-server --check=lua --configpath=$(CURDIR)/.luarc.json --logpath=$(BUILD)/luals --checklevel=Warning
	find src -name '*.c' | xargs -P $(JOBS) -n 1 clang-tidy -p $(BUILD) --quiet

format: packages-lint
	@clang-format -i $(C_FILES)
	@.ci/stylua write $(LUA_FILES)

clean:
	rm -rf $(BUILD)

packages-%:
	@packaging/install-packages $*
