// Blurs a dot with a separable filter: one pass along the rows, and one down the columns.
#include <cstdio>
#include <trefoil.hpp>

using trefoil::Array;

static Array<float> convolve(const Array<float> &image, size_t axis, const std::vector<float> &weights) {
    Array<float> sum(0.0f);
    std::vector<ptrdiff_t> offsets(image.rank());
    offsets[axis] = -static_cast<ptrdiff_t>(weights.size() / 2);
    for (float weight : weights) {
        sum += weight * image.shift(offsets, trefoil::Edge::Clamp);
        offsets[axis]++;
    }
    return sum;
}

int main() {
    const size_t rows = 5, columns = 7;
    std::vector<float> pixels(rows * columns);
    pixels[2 * columns + 3] = 256;

    const std::vector<float> weights{1 / 16.0f, 4 / 16.0f, 6 / 16.0f, 4 / 16.0f, 1 / 16.0f};
    const Array<float> image(pixels.data(), {rows, columns});
    const Array<float> blurred = convolve(convolve(image, 1, weights), 0, weights);

    const std::vector<float> result = blurred.to_vector(trefoil::Device("auto"));
    for (size_t i = 0; i < result.size(); i++) {
        std::printf("%3g%s", static_cast<double>(result[i]), (i + 1) % columns ? "" : "\n");
    }
}
