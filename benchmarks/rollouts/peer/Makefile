OUT := ../../../build/peers
EIGEN ?= /usr/include/eigen3

$(OUT)/rollouts_%.so: rollouts.cpp normals.h
	mkdir -p $(OUT)
	$(CXX) -std=c++17 -O3 -march=native -fno-math-errno -DNDEBUG -shared -fPIC -fno-semantic-interposition \
		-fvisibility-inlines-hidden -w -I$(EIGEN) -DSTATES=$* $< -o $@
