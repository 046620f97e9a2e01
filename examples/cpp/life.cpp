// The game of life on a torus. The board stays on the device, and every generation runs the same code.
#include <iostream>
#include <trefoil.hpp>

using Board = trefoil::Array<uint8_t>;

static Board next(const Board &board) {
    Board neighbours(uint8_t{0});
    for (ptrdiff_t down : {-1, 0, 1}) {
        for (ptrdiff_t right : {-1, 0, 1}) {
            if (down || right) neighbours += board.shift({down, right}, trefoil::Edge::Wrap);
        }
    }
    return ((neighbours == 3) | ((neighbours == 2) & (board == 1))).cast<uint8_t>();
}

int main() {
    const size_t size = 6;
    const uint8_t glider[] = {0, 1, 0, 0, 0, 1, 1, 1, 1};
    Board board = Board(glider, {3, 3}).pad({{0, size - 3}, {0, size - 3}}, 0);

    const trefoil::Device device("auto");
    for (int generation = 0; generation < 8; generation++) board = next(board).eval(device);

    const std::vector<uint8_t> cells = board.to_vector(device);
    for (size_t i = 0; i < cells.size(); i++) std::cout << (cells[i] ? '#' : '.') << ((i + 1) % size ? "" : "\n");
}
