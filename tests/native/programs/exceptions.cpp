// Exceptions through destructors and virtual calls, thrown again and caught at two depths.
#include <cstdio>
#include <stdexcept>

#define FUNCTION [[gnu::noinline]]

static volatile long steps;

namespace shapes {
struct Guard {
    FUNCTION ~Guard() { steps = steps + 1; }
};

struct Shape {
    virtual ~Shape() = default;
    virtual long area(int round) = 0;
};

template <int side> struct Square : Shape {
    FUNCTION ~Square() override { steps = steps + side; }
    FUNCTION long area(int round) override {
        Guard guard;
        if (round % side == 0) {
            throw std::runtime_error("no area");
        }
        return side * side;
    }
};
} // namespace shapes

FUNCTION long descend(shapes::Shape &shape, int depth, int round) {
    shapes::Guard guard;
    return depth ? descend(shape, depth - 1, round) + 1 : shape.area(round);
}

FUNCTION long attempt(shapes::Shape &shape, int round) {
    try {
        return descend(shape, round % 5, round);
    } catch (const std::exception &) {
        if (round % 4 == 0) {
            throw;
        }
        return -1;
    }
}

int main() {
    shapes::Square<2> small;
    shapes::Square<3> large;
    shapes::Shape *volatile other = new shapes::Square<5>;
    delete other;
    long sum = 0;
    for (int round = 0; round < 40; round++) {
        try {
            sum += attempt(small, round) + attempt(large, round);
        } catch (...) {
            sum += 1000;
        }
    }
    std::printf("%ld %ld\n", sum, steps);
}
