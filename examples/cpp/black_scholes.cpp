// Prices European options. Calls and puts share nearly all their work, so they are evaluated together.
#include <cstdio>
#include <trefoil.hpp>

using Array = trefoil::Array<double>;

// The normal distribution function, by Abramowitz and Stegun 26.2.17.
static Array normal(const Array &x) {
    const Array t = 1 / (1 + 0.2316419 * x.abs());
    const Array series =
        t * (0.31938153 + t * (-0.356563782 + t * (1.781477937 + t * (-1.821255978 + t * 1.330274429))));
    const Array tail = 0.3989422804 * (-0.5 * x * x).exp() * series;
    return (x > 0).select(1 - tail, tail);
}

int main() {
    const double rate = 0.05, volatility = 0.2, strike = 100, years = 1;
    const std::vector<double> spots{90, 100, 110};

    const Array spot(spots), time(years);
    const Array spread = volatility * time.sqrt(), discounted = strike * (-rate * time).exp();
    const Array d1 = ((spot / strike).ln() + (rate + volatility * volatility / 2) * time) / spread;
    const Array call = spot * normal(d1) - discounted * normal(d1 - spread);

    std::vector<double> calls(spots.size()), puts(spots.size());
    trefoil::Evaluation().write(call, calls).write(call - spot + discounted, puts).run(trefoil::Device("auto"));
    for (size_t i = 0; i < spots.size(); i++)
        std::printf("spot %g: call %.2f, put %.2f\n", spots[i], calls[i], puts[i]);
}
