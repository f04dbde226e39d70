# A thin layer over CMake. Each target first installs the packages that it lacks.
BUILD ?= build
PREFIX ?= /usr/local
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
# CMAKE_FLAGS goes to cmake and BUSTED_FLAGS to busted: make test BUSTED_FLAGS=spec/vocab_spec.lua

export DGL_TOOLS ?= $(HOME)/.cache/dgl/tools
export PATH := $(PATH):$(DGL_TOOLS)/bin
MAKEFLAGS += --no-print-directory

C_FILES = $(shell find src cuda spec examples -name '*.[ch]' -o -name '*.cu')
LUA_FILES = $(shell find lua examples spec packaging -name '*.lua')

.PHONY: all configure demo install deb test-install test test-gpu test-simulator test-threads fuzz coverage bench-gpu reference lint format clean
.NOTPARALLEL:

all: configure
	cmake --build $(BUILD) --parallel $(JOBS)

configure: packages-build
	cmake -S . -B $(BUILD) --log-level=WARNING $(CMAKE_FLAGS)

demo: packages-demo all
	$(BUILD)/dgl examples/rnnlm.lua

install: all
	cmake --install $(BUILD) --prefix '$(PREFIX)'

deb: packages-deb all
	cd $(BUILD) && cpack

test-install: packages-deb packages-test-install
	packaging/test-install

test: packages-test all
	$(BUILD)/dgl spec/run.lua $(BUSTED_FLAGS)

# The specs that are left out would use the CPU all the same.
test-gpu: packages-test-gpu all
	DGL_TEST_DEVICE=GPU:0 $(BUILD)/dgl spec/run.lua --exclude-tags=process,cpu $(BUSTED_FLAGS)

# The GPU's code on a simulated GPU, which is too slow for the largest specs.
test-simulator: packages-test configure
	cmake --build $(BUILD) --parallel $(JOBS) --target dgl dgl_simulator
	DGL_GPU_MODULE=$(abspath $(BUILD))/lib/dgl/libdgl_simulator.so DGL_TEST_DEVICE=GPU:1 DGL_TEST_PROGRAMS=30 \
	  $(BUILD)/dgl spec/run.lua --exclude-tags=slow,process,cpu $(BUSTED_FLAGS)

# make fuzz FUZZ_SECONDS=60 FUZZ_TARGETS='models trees'
FUZZ_SECONDS ?= 600
fuzz: packages-fuzz
	CC=clang cmake -S . -B $(BUILD)/fuzz --log-level=WARNING -DDGL_FUZZ=ON -DDGL_SANITIZE=ON -DDGL_CUDA=OFF -DDGL_MPI=OFF \
	  -DCMAKE_BUILD_TYPE=Debug -DCMAKE_C_FLAGS='-O1 -fsanitize=fuzzer-no-link'
	cmake --build $(BUILD)/fuzz --parallel $(JOBS) --target dgl_fuzz
	spec/fuzz/run $(BUILD)/fuzz $(FUZZ_SECONDS) $(FUZZ_TARGETS)

# Lists the lines that no spec runs, and fails unless they are under a tenth of src/ and of lua/.
coverage: packages-test packages-coverage
	rm -rf $(BUILD)/coverage/marks && mkdir -p $(BUILD)/coverage/marks && find $(BUILD)/coverage -name '*.gcda' -delete
	$(MAKE) test BUILD=$(BUILD)/coverage BUSTED_FLAGS='--exclude-tags=learns $(BUSTED_FLAGS)' CMAKE_FLAGS="$(CMAKE_FLAGS) \
	  -DDGL_COVERAGE=ON -DDGL_CUDA=OFF -DCMAKE_BUILD_TYPE=Debug -DCMAKE_C_FLAGS='--coverage -fprofile-update=atomic'"
	gcovr --filter src/ --fail-under-line 90 $(BUILD)/coverage
	$(BUILD)/coverage/dgl spec/coverage/report.lua $(BUILD)/coverage/marks

# The pool, and several Lua states at once, under ThreadSanitizer. It needs addresses that are not drawn at random.
test-threads: packages-test
	cmake -S . -B build-threads --log-level=WARNING -DDGL_SANITIZE_THREADS=ON -DDGL_CUDA=OFF -DDGL_MPI=OFF \
	  -DCMAKE_BUILD_TYPE=Debug -DCMAKE_C_FLAGS=-O1 $(CMAKE_FLAGS)
	cmake --build build-threads --parallel $(JOBS) --target dgl states
	setarch -R build-threads/states threads spec/states/train.lua
	setarch -R build-threads/dgl spec/run.lua --tags=threads spec/batching_spec.lua spec/programs_spec.lua

# make bench-gpu DATA=folder. PYTHON must have PyTorch.
PYTHON ?= python3
PRECISION ?= float32
bench-gpu: all
	examples/bench/peers/compare --data $(or $(DATA),$(error set DATA to the folder of the corpora)) --device cuda \
	  --rows examples/bench/peers/rows-gpu.txt --python $(PYTHON) --rounds 2 \
	  --dgl '$(BUILD)/dgl --gpus 1 --precision $(PRECISION) examples/bench/bench.lua'

# Writes the files that are made from the operations, trainers and layers, and builds them in.
reference: all
	$(BUILD)/dgl packaging/reference.lua
	cmake --build $(BUILD) --parallel $(JOBS)

lint: packages-lint configure
	@echo clang-format && clang-format --dry-run --Werror $(C_FILES)
	@echo stylua && .ci/stylua check $(LUA_FILES)
	luacheck --quiet .
	lua-language-server --check=lua --configpath=$(CURDIR)/.luarc.json --logpath=$(BUILD)/luals --checklevel=Warning
	mkdir -p $(BUILD)/tidy && sed -E 's/ -(mmem(set|cpy)-strategy=|fno-loop-unroll)[^ ]*//g' $(BUILD)/compile_commands.json \
	  >$(BUILD)/tidy/compile_commands.json # flags that only GCC knows
	find src cuda examples -name '*.c' | xargs -P $(JOBS) -n 1 clang-tidy -p $(BUILD)/tidy --quiet

format: packages-lint
	@clang-format -i $(C_FILES)
	@.ci/stylua write $(LUA_FILES)

clean:
	rm -rf $(BUILD)

packages-%:
	@packaging/install-packages $*
