// Adds two arrays: the example of the Accelerator paper.
//   c++ -std=c++17 add.cpp $(pkg-config --cflags --libs trefoil) -o add && ./add
#include <iostream>
#include <trefoil.hpp>

int main() {
    const trefoil::Device device("auto");
    const trefoil::Array<float> x({1.0f, 2.0f, 3.0f, 4.0f, 5.0f});
    const trefoil::Array<float> y({0.1f, 0.2f, 0.3f, 0.4f, 0.5f});

    const char *gap = "";
    for (float sum : (x + y).to_vector(device)) {
        std::cout << gap << sum;
        gap = " ";
    }
    std::cout << '\n';
}
