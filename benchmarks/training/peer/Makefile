# Builds the peer into the repository's build folder, once for each size.
OUT := ../../../build/peers
FLAGS := -O3 -march=native -DNDEBUG -shared -fPIC -fno-semantic-interposition -w
EIGEN ?= /usr/include/eigen3

$(OUT)/training_%.so: training.cpp
	mkdir -p $(OUT)
	$(CXX) -std=c++17 $(FLAGS) -fvisibility-inlines-hidden -I$(EIGEN) -DSTATES=$* $< -o $@
