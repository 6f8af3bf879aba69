#include <inspan/inspan.hpp>
#include <iostream>

int main() {
  using namespace inspan;
  const Kernel pascal = stencil(Boundary::constant(0), [](const Field<int>& row) { return row + row(-1); });
  Array<int> row({5});
  row.write()[0] = 1;
  Team().iterate(pascal, 4, row);
  for (const int cell : row.read()) std::cout << cell << ' ';
}
